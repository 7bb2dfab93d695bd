// Runs an op on a large tensor of a narrow type piece by piece, so that only a piece is ever held
// in the wider type. A piece is one index of the first axes, a range of the next, and all of the
// rest, so it is contiguous in every operand.

#include <map>

#include "runnel/core/graph/lower.h"
#include "runnel/core/graph/prune.h"
#include "runnel/core/graph/rewriter.h"
#include "runnel/core/graph/widen.h"
#include "runnel/core/runtime/executor.h"
#include "runnel/kernels/simd/elementwise.h"
#include "runnel/kernels/support/common.h"
#include "runnel/ops/window.h"

namespace runnel::fused {
namespace {

// Along which axes an op treats each index apart from the others.
struct Independence {
  enum Axes { kAll, kAllButLast, kFirst } axes;
  // So many inputs, and all outputs, begin with those axes. With kAll, every input broadcasts.
  int inputs = 1;
};

using IndependenceTable = std::map<std::string_view, Independence>;

IndependenceTable MakeTable() {
  IndependenceTable table = {{"MaxPoolGrad", {Independence::kFirst, 3}},
                             {"MaxPool3DGrad", {Independence::kFirst, 3}},
                             {"SparseSoftmaxCrossEntropyWithLogits", {Independence::kFirst, 2}}};
  for (const std::string_view op : simd::OpsWithLoops()) table[op] = {Independence::kAll};
  for (const std::string_view op :
       {"Add", "AddN", "ApproximateEqual", "Bucketize", "ClipByValue", "Inv", "Mod", "MulNoNan",
        "ReciprocalGrad", "Rint", "RsqrtGrad", "SoftplusGrad", "Softsign", "SoftsignGrad",
        "SqrtGrad", "Xdivy", "Xlog1py", "Xlogy"})
    table[op] = {Independence::kAll};
  for (const std::string_view op : {"BiasAdd", "LogSoftmax", "LRN", "Softmax"})
    table[op] = {Independence::kAllButLast};
  for (const std::string_view op : {"AvgPool", "AvgPool3D", "ExtractImagePatches", "MaxPool",
                                    "MaxPool3D", "ResizeArea", "ResizeBicubic", "ResizeBilinear"})
    table[op] = {Independence::kFirst};
  return table;
}

const IndependenceTable& Table() {
  static const auto* const kTable = new IndependenceTable(MakeTable());
  return *kTable;
}

[[maybe_unused]] const bool kRegistered = [] {
  for (const auto& entry : Table())
    const WideningRegistration registration(entry.first, Widening::kPiecewise);
  return true;
}();

struct Operand {
  // With `length` indices of the space's axis.
  Shape PieceShape(int axis, int64_t length) const {
    Shape piece = shape;
    for (int own = 0; own + first_axis <= axis; ++own) {
      if (shape.dim(own) > 1) piece = WithDim(piece, own, own + first_axis == axis ? length : 1);
    }
    return piece;
  }

  // In bytes, for a piece that begins at these indices of the space's first axes.
  int64_t OffsetOf(std::span<const int64_t> corner) const {
    int64_t offset = 0;
    for (int own = 0; own < shape.rank(); ++own) {
      const bool moves = own + first_axis < std::ssize(corner) && shape.dim(own) > 1;
      offset = offset * shape.dim(own) + (moves ? corner[own + first_axis] : 0);
    }
    return offset * SizeOf(dtype);
  }

  DType dtype;
  Shape shape;
  // The axis of the space that is its first. It is kMaxRank if every piece has all of it.
  int first_axis;
};

class Piecewise {
 public:
  Piecewise(const PrepareContext& ctx, const std::shared_ptr<const NodeDef>& narrow)
      : space_(ctx.output_shape(0)), num_inputs_(ctx.num_inputs()) {
    const Independence rule = Table().at(narrow->op->name);
    for (int i = 0; i < num_inputs_; ++i) {
      const Shape& shape = ctx.input_shape(i);
      const bool broadcasts = rule.axes == Independence::kAll;
      operands_.push_back({ctx.input_dtype(i), shape,
                           broadcasts        ? std::max(space_.rank() - shape.rank(), 0)
                           : i < rule.inputs ? 0
                                             : kMaxRank});
    }
    for (const ValueInfo& output : ctx.call().outputs)
      operands_.push_back({output.dtype, output.shape, 0});
    ChoosePieces(rule.axes == Independence::kAll ? space_.rank()
                 : rule.axes == Independence::kFirst || HasChannelsFirst(narrow->attrs)
                     ? 1
                     : space_.rank() - 1);
    whole_ = Compile(ctx, narrow, length_);
    if (size_ % length_ != 0) last_ = Compile(ctx, narrow, size_ % length_);
  }

  Status operator()(KernelContext& ctx) const {
    const int64_t lines = SubShape(space_, 0, std::max(axis_, 0)).num_elements();
    Integers corner(axis_ + 1);
    for (int64_t line = 0; line < lines; ++line) {
      for (int64_t axis = axis_ - 1, rest = line; axis >= 0; rest /= space_.dims()[axis--])
        corner[axis] = rest % space_.dims()[axis];
      for (int64_t first = 0; first < size_; first += length_) {
        if (axis_ >= 0) corner.back() = first;
        RUNNEL_RETURN_IF_ERROR(RunPiece(ctx, corner, std::min(length_, size_ - first)));
      }
    }
    return OkStatus();
  }

 private:
  // Enough for two threads, and little enough for their caches.
  static constexpr int64_t kPieceElements = 1 << 17;

  // Goes inwards to the first axis of which one index is small enough, and takes as many of its
  // indices as fit.
  void ChoosePieces(int independent_axes) {
    const auto largest = [&] {
      int64_t size = 1;
      for (const Operand& operand : operands_) {
        if (operand.first_axis < kMaxRank)
          size = std::max(size, operand.PieceShape(axis_, 1).num_elements());
      }
      return size;
    };
    if (space_.num_elements() == 0) return;
    while (axis_ + 1 < independent_axes && largest() > kPieceElements) ++axis_;
    if (axis_ < 0) return;
    size_ = space_.dim(axis_);
    length_ = std::clamp<int64_t>(kPieceElements / largest(), 1, size_);
  }

  // A plan that widens a piece of that length, runs the op, and narrows the results.
  std::shared_ptr<const Executor> Compile(const PrepareContext& ctx,
                                          const std::shared_ptr<const NodeDef>& narrow,
                                          int64_t length) const {
    const auto graph = std::make_shared<Graph>();
    std::vector<Endpoint> arguments;
    arguments.reserve(num_inputs_);
    for (const Operand& input : std::span(operands_).first(num_inputs_))
      arguments.push_back(
          graph->AddArgument("piece", {input.dtype, input.PieceShape(axis_, length)}));
    const std::vector<Endpoint> results = *WidenWhole(*graph, **graph->AddNode(narrow, arguments));
    const FunctionBody lowered = *LowerNodes(*RemoveDeadNodes({graph, arguments, results, {}}));
    const KernelHost& host = ctx.call().host;
    return std::make_shared<Executor>(*BuildPlan(lowered, InfosOf(arguments), host), host);
  }

  Status RunPiece(const KernelContext& ctx, std::span<const int64_t> corner, int64_t length) const {
    std::vector<Tensor> inputs;
    std::vector<std::span<std::byte>> destinations;
    for (int i = 0; i < std::ssize(operands_); ++i) {
      const Operand& operand = operands_[i];
      const Tensor& all = i < num_inputs_ ? ctx.input(i) : ctx.output(i - num_inputs_);
      std::byte* const data =
          static_cast<std::byte*>(const_cast<void*>(all.data())) + operand.OffsetOf(corner);
      const Tensor piece = BorrowTensor(operand.dtype, operand.PieceShape(axis_, length), data);
      if (i < num_inputs_) {
        inputs.push_back(piece);
      } else {
        destinations.emplace_back(data, ByteSize(piece));
      }
    }
    std::vector<Tensor> results(destinations.size());
    RUNNEL_RETURN_IF_ERROR((length == length_ ? whole_ : last_)
                               ->Run(inputs, results, ctx.call().control, destinations));
    for (size_t i = 0; i < results.size(); ++i) {
      const auto* const result = static_cast<const std::byte*>(results[i].data());
      if (result != destinations[i].data())
        std::copy_n(result, destinations[i].size(), destinations[i].data());
    }
    return OkStatus();
  }

  Shape space_;
  int num_inputs_;
  // The inputs, and then the outputs.
  std::vector<Operand> operands_;
  // The axis of which pieces have a range, or -1 if there is one piece.
  int axis_ = -1;
  int64_t size_ = 1;
  int64_t length_ = 1;
  std::shared_ptr<const Executor> whole_;
  std::shared_ptr<const Executor> last_;
};

RUNNEL_KERNEL("_Piecewise", [](PrepareContext& ctx) -> StatusOr<Kernel> {
  return Piecewise(ctx, NarrowNodeOf(ctx.call().node));
});

}  // namespace
}  // namespace runnel::fused
