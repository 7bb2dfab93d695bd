// Causal attention over key-value caches. Its plain twin is text::Attention without one.
//
// A page has, for each head, the keys and then the values of kPage positions. Both are float panels
// of packed_layout.h, so that the matmul's tiles multiply them: a key is a unit, and a value an
// input.

#include <algorithm>
#include <atomic>
#include <memory>

#include "runnel/cc/gradients/registry.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/memory.h"
#include "runnel/core/framework/kernel.h"
#include "runnel/core/framework/op.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/text/kernels/cache_resource.h"
#include "runnel/text/kernels/softmax.h"
#include "runnel/text/kernels/tiles.h"

namespace runnel::text::kernels {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

RUNNEL_OP("_CachedAttention")
    .Doc("Puts each token's key and value in its cache, and attends to that up to its position.")
    .Input("queries: float")
    .Input("keys: float")
    .Input("values: float")
    .Input("caches: resource")
    .Input("positions: int32")
    .Output("y: float")
    .Attr("layer: int >= 0")
    .Attr("window: int >= 0")
    .Attr("scale: float")
    .Writes("caches")
    .ShapeFn([](ShapeContext& c) -> Status {
      Dim batch;
      Dim steps;
      Dim heads;
      Dim groups;
      Dim size;
      RUNNEL_RETURN_IF_ERROR(c.Match(0, {&batch, &steps, &heads, &size}));
      for (const int i : {1, 2})
        RUNNEL_RETURN_IF_ERROR(c.Match(i, {&batch, &steps, &groups, &size}));
      for (const int i : {3, 4}) RUNNEL_RETURN_IF_ERROR(c.Match(i, {&batch, &steps}));
      if (heads < 1 || groups < 1 || size < 1 || heads % groups != 0)
        return InvalidArgument("each head of the keys needs a whole number of query heads");
      return c.SetOutputs({{batch, steps, MultiplySizes(heads, size)}});
    });
RUNNEL_GRADIENT("_CachedAttention", NotDifferentiable);

// Consecutive tokens of one sequence. With one head of the keys, they are a work item.
struct Stretch {
  const CachedLayer* layer;
  int64_t token;
  int64_t position;
  int64_t count;
};

class CachedAttention {
 public:
  explicit CachedAttention(PrepareContext& ctx)
      : tokens_(ctx.input_shape(4).num_elements()),
        groups_(ctx.input_shape(1).dim(2)),
        members_(ctx.input_shape(0).dim(2) / groups_),
        size_(ctx.input_shape(0).dim(3)),
        padded_size_(RoundUp(size_, kPanel)),
        head_floats_(kPage * (size_ + padded_size_)),
        longest_(std::max<int64_t>(kItemRows / members_, 1)),
        layer_(ctx.attrs().Get<int64_t>("layer")),
        window_(ctx.attrs().Get<int64_t>("window")),
        scale_(ctx.attrs().Get<float>("scale")),
        tasks_(ctx.TasksFor(tokens_ * groups_, 4 * members_ * head_floats_)),
        task_floats_(RoundUp(longest_ * members_ * (padded_size_ + kPage + size_ + 2), kPanel)) {
    ctx.RequestScratch(tasks_ * task_floats_ * kFloatBytes + tokens_ * int64_t{sizeof(Stretch)});
  }

  Status operator()(KernelContext& ctx) const {
    auto* const scratch = static_cast<float*>(ctx.scratch());
    auto* const stretches = reinterpret_cast<Stretch*>(scratch + tasks_ * task_floats_);
    RUNNEL_ASSIGN_OR_RETURN(const int64_t count, StoreAll(ctx, stretches));
    const float* const queries = ctx.input<float>(0).data();
    float* const y = ctx.output<float>(0).data();
    // From the end, where the longest are.
    std::atomic<int64_t> left = count * groups_;
    ctx.RunTasks(tasks_, [&](int task) {
      for (int64_t item = --left; item >= 0; item = --left)
        Attend(stretches[item / groups_], item % groups_, queries, y,
               scratch + task * task_floats_);
    });
    return OkStatus();
  }

 private:
  // Their scores and sums stay in the first-level cache.
  static constexpr int64_t kItemRows = 24;

  // Returns the number of stretches.
  StatusOr<int64_t> StoreAll(KernelContext& ctx, Stretch* stretches) const {
    static std::atomic<uint64_t> calls = 0;
    const uint64_t call = ++calls;
    const float* const keys = ctx.input<float>(1).data();
    const float* const values = ctx.input<float>(2).data();
    const std::span<const ResourceHandle> caches = ctx.input<ResourceHandle>(3);
    const std::span<const int32_t> positions = ctx.input<int32_t>(4);
    const int64_t width = groups_ * members_ * size_;
    int64_t count = 0;
    for (int64_t token = 0; token < tokens_; ++token) {
      if (caches[token].resource == nullptr) {
        std::ranges::fill(ctx.output<float>(0).subspan(token * width, width), 0);
        continue;
      }
      RUNNEL_ASSIGN_OR_RETURN(CachedLayer* const layer,
                              Grow(caches[token], positions[token], call));
      Store(*layer, keys + token * groups_ * size_, values + token * groups_ * size_);
      Stretch* const last = stretches + std::max<int64_t>(count - 1, 0);
      if (count > 0 && last->layer == layer && last->token + last->count == token &&
          last->count < longest_) {
        ++last->count;
      } else {
        stretches[count++] = {layer, token, positions[token], 1};
      }
    }
    return count;
  }

  // Makes `position` the last of the cache's layer.
  StatusOr<CachedLayer*> Grow(const ResourceHandle& handle, int64_t position, uint64_t call) const {
    auto* const cache = dynamic_cast<CacheResource*>(handle.resource.get());
    if (cache == nullptr) return InvalidArgument("the handle is not a key-value cache's");
    CachedLayer& layer = cache->layers.try_emplace(layer_, groups_, size_).first->second;
    if (layer.heads != groups_ || layer.head_size != size_)
      return InvalidArgument("the cache was filled by a model with other heads");
    if (position < 0 || position >= cache->capacity)
      return OutOfRange("the position ", position, " is outside a cache of ", cache->capacity);
    if (position > layer.length || (position < layer.length && layer.call == call))
      return InvalidArgument("the next position of the cache is ", layer.length, ", not ",
                             position);
    if (position / kPage == std::ssize(layer.pages)) {
      RUNNEL_ASSIGN_OR_RETURN(std::shared_ptr<void> page,
                              AllocateAligned(groups_ * head_floats_ * kFloatBytes));
      std::fill_n(static_cast<float*>(page.get()), groups_ * head_floats_, 0);
      layer.pages.push_back(std::move(page));
    }
    layer.length = position + 1;
    layer.call = call;
    return &layer;
  }

  float* KeysOf(const CachedLayer& layer, int64_t page, int64_t group) const {
    return static_cast<float*>(layer.pages[page].get()) + group * head_floats_;
  }

  void Store(const CachedLayer& layer, const float* key, const float* value) const {
    const int64_t place = (layer.length - 1) % kPage;
    for (int64_t group = 0; group < groups_; ++group, key += size_, value += size_) {
      float* const keys = KeysOf(layer, (layer.length - 1) / kPage, group);
      float* const unit = keys + place / kPanel * kPanel * size_ + place % kPanel;
      float* const input = keys + kPage * size_ + place * kPanel;
      for (int64_t i = 0; i < size_; ++i) unit[i * kPanel] = key[i];
      for (int64_t i = 0; i < size_; i += kPanel)
        std::copy_n(value + i, std::min(kPanel, size_ - i), input + i * kPage);
    }
  }

  int64_t FirstSeenFrom(int64_t position) const {
    return window_ > 0 ? std::max<int64_t>(position + 1 - window_, 0) : 0;
  }

  // A row is one token's query of one head.
  void Attend(const Stretch& stretch, int64_t group, const float* queries, float* y,
              float* scratch) const {
    const int64_t rows = stretch.count * members_;
    float* const sums = scratch;
    float* const scores = sums + rows * padded_size_;
    float* const scaled = scores + rows * kPage;
    auto* const softmaxes = reinterpret_cast<RunningSoftmax*>(scaled + rows * size_);
    const auto offset_of = [&](int64_t row) {
      return (((stretch.token + row / members_) * groups_ + group) * members_ + row % members_) *
             size_;
    };
    std::fill_n(sums, rows * padded_size_, 0);
    std::uninitialized_fill_n(softmaxes, rows, RunningSoftmax());
    for (int64_t row = 0; row < rows; ++row) {
      std::ranges::transform(std::span(queries + offset_of(row), size_), scaled + row * size_,
                             [scale = scale_](float x) { return x * scale; });
    }
    const int64_t end = stretch.position + stretch.count;
    for (int64_t page = FirstSeenFrom(stretch.position) / kPage; page * kPage < end; ++page) {
      const float* const keys = KeysOf(*stretch.layer, page, group);
      const int64_t filled = std::min(kPage, end - page * kPage);
      Multiply(Storage::kFloat, {scaled, size_ * kFloatBytes, rows, size_, keys, size_ * kLineBytes,
                                 RoundUp(filled, kPanel), scores, kPage});
      const auto in_page = [&](int64_t at) { return std::clamp(at - page * kPage, {}, kPage); };
      for (int64_t row = 0, position = stretch.position; row < rows; ++position) {
        for (int64_t member = 0; member < members_; ++member, ++row) {
          AdvanceSoftmax(scores + row * kPage, in_page(FirstSeenFrom(position)),
                         in_page(position + 1), softmaxes[row],
                         std::span(sums + row * padded_size_, padded_size_));
        }
      }
      Multiply(Storage::kFloat, {scores, kPage * kFloatBytes, rows, filled, keys + kPage * size_,
                                 kPage * kLineBytes, padded_size_, sums, padded_size_, true});
    }
    for (int64_t row = 0; row < rows; ++row) {
      std::ranges::transform(std::span(sums + row * padded_size_, size_), y + offset_of(row),
                             [share = 1 / softmaxes[row].total](float x) { return x * share; });
    }
  }

  int64_t tokens_;
  // The heads of the keys, and the query heads that each serves.
  int64_t groups_;
  int64_t members_;
  int64_t size_;
  int64_t padded_size_;
  // Of a page.
  int64_t head_floats_;
  // The most tokens of a stretch.
  int64_t longest_;
  int64_t layer_;
  int64_t window_;
  float scale_;
  int tasks_;
  int64_t task_floats_;
};

StatusOr<Kernel> PrepareAttention(PrepareContext& ctx) { return Kernel(CachedAttention(ctx)); }
RUNNEL_KERNEL("_CachedAttention", PrepareAttention);

}  // namespace
}  // namespace runnel::text::kernels
