#include "runnel/serving/core/batcher.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/thread_pool.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/core/framework/tensor_storage.h"

namespace runnel::serving::internal {
namespace {

// Rows as large as photos already fill the cores, so joining more would only delay the first.
constexpr int64_t kMaxBatchBytes = 2 << 20;
// In units of the largest body.
constexpr int64_t kMaxQueuedBodies = 8;
// A small model's kernels use few threads, so a large machine runs several batches at once.
constexpr int kThreadsOfWorker = 4;

bool HasRows(const TensorSpec& spec) {
  return spec.shape.rank() > 0 && spec.shape.dim(0) == kUnknownDim;
}

int64_t BytesOf(const Prediction& prediction) {
  int64_t bytes = 0;
  for (const Tensor& input : prediction.inputs) {
    bytes += ByteSize(input);
    if (input.dtype() != DType::kString) continue;
    for (const std::string& text : *input.values<std::string>()) bytes += std::ssize(text);
  }
  return bytes;
}

int64_t JoinableRows(const Prediction& prediction) {
  if (!prediction.signature->batching.ok()) return 0;
  int64_t rows = -1;
  for (size_t i = 0; i < prediction.inputs.size(); ++i) {
    const Tensor& input = prediction.inputs[i];
    if (!input.has_value()) return 0;
    if (!HasRows(prediction.signature->inputs[i])) continue;
    // One row would broadcast against the others' many.
    if (rows >= 0 && rows != input.shape().dim(0)) return 0;
    rows = input.shape().dim(0);
  }
  return std::max<int64_t>(rows, 0);
}

bool CanJoin(const Prediction& a, const Prediction& b) {
  if (a.signature != b.signature || a.outputs != b.outputs) return false;
  for (size_t i = 0; i < a.inputs.size(); ++i) {
    const Tensor& x = a.inputs[i];
    const Tensor& y = b.inputs[i];
    if (HasRows(a.signature->inputs[i])
            ? !std::ranges::equal(x.shape().dims().subspan(1), y.shape().dims().subspan(1))
            : !IsTriviallyCopyable(x.dtype()) || !SameBits(x, y))
      return false;
  }
  return true;
}

StatusOr<std::vector<Tensor>> RowsOf(std::span<const Tensor> whole, int64_t first, int64_t count) {
  std::vector<Tensor> parts;
  for (const Tensor& all : whole) {
    RUNNEL_ASSIGN_OR_RETURN(Tensor part,
                            AllocateTensor(all.dtype(), WithDim(all.shape(), 0, count)));
    CopyElements(all.dtype(), static_cast<const char*>(all.data()) + ByteSize(part) / count * first,
                 MutableData(part), part.num_elements());
    parts.push_back(std::move(part));
  }
  return parts;
}

Status Abandoned() { return Cancelled("the client has left"); }

}  // namespace

Status Prediction::SetInput(int place, Tensor value) {
  const TensorSpec& spec = signature->inputs[place];
  if (inputs[place].has_value()) return InvalidArgument("input '", spec.name, "' is given twice");
  if (spec.is_cell && value.dtype() != spec.dtype && IsFloating(spec.dtype) &&
      (IsFloating(value.dtype()) || IsInteger(value.dtype()))) {
    RUNNEL_ASSIGN_OR_RETURN(value, value.ConvertTo(spec.dtype));
  }
  if (value.dtype() != spec.dtype || !value.shape().IsCompatibleWith(spec.shape)) {
    return InvalidArgument("input '", spec.name, "' must be ", spec.dtype, spec.shape, ", but is ",
                           value.dtype(), value.shape());
  }
  inputs[place] = std::move(value);
  return OkStatus();
}

Status Prediction::AddOutput(std::string_view name) {
  RUNNEL_ASSIGN_OR_RETURN(const int place, FindTensor(signature->outputs, name, "output"));
  if (std::ranges::count(outputs, place) > 0)
    return InvalidArgument("output '", name, "' is asked for twice");
  outputs.push_back(place);
  return OkStatus();
}

void Prediction::AddAllOutputs() {
  if (!outputs.empty()) return;
  outputs.resize(signature->outputs.size());
  std::iota(outputs.begin(), outputs.end(), 0);
}

Status Overloaded() { return Unavailable("the model's queue is full; try again later"); }

Batcher::Batcher(const Servable& servable, const ModelServerOptions& options, ModelMetrics& metrics)
    : servable_(servable), options_(options), metrics_(metrics) {
  const int threads = ThreadShare(options.session.threads).limit();
  for (int i = 0; i < threads; i += kThreadsOfWorker) workers_.emplace_back([this] { Work(); });
}

Batcher::~Batcher() {
  const std::lock_guard lock(mutex_);
  is_stopping_ = true;
  has_work_.notify_all();
}

void Batcher::Leave(Job& job, std::vector<Job>& taken) {
  queued_bytes_ -= job.bytes;
  metrics_.CountExit(job.entry);
  taken.push_back({std::move(job.prediction), job.entry, std::exchange(job.bytes, -1), job.rows});
}

Status Batcher::Submit(Prediction prediction) {
  const int64_t bytes = BytesOf(prediction);
  const int64_t rows = JoinableRows(prediction);
  const auto has_room = [&] {
    return queue_.empty() || (std::ssize(queue_) < options_.max_queue &&
                              queued_bytes_ + bytes <= kMaxQueuedBodies * options_.max_body_bytes);
  };
  std::vector<Job> abandoned;
  std::unique_lock lock(mutex_);
  if (!has_room()) {
    for (Job& job : queue_) {
      if (job.prediction.cancellation.stop_requested()) Leave(job, abandoned);
    }
    std::erase_if(queue_, [](const Job& job) { return job.bytes < 0; });
  }
  const bool is_taken = has_room();
  if (is_taken) {
    queue_.push_back({std::move(prediction), Clock::now(), bytes, rows});
    queued_bytes_ += bytes;
    metrics_.CountEntry();
  }
  lock.unlock();
  for (const Job& job : abandoned) job.prediction.done(Abandoned());
  return is_taken ? OkStatus() : Overloaded();
}

void Batcher::Wake() {
  std::unique_lock lock(mutex_);
  if (queue_.empty()) return;
  lock.unlock();
  has_work_.notify_one();
}

std::vector<Batcher::Job> Batcher::TakeBatch() {
  std::vector<Job> batch;
  int64_t rows = 0;
  int64_t bytes = 0;
  for (Job& job : queue_) {
    if (!batch.empty() &&
        (job.rows == 0 || rows + job.rows > options_.max_batch ||
         bytes + job.bytes > kMaxBatchBytes || !CanJoin(batch[0].prediction, job.prediction)))
      continue;
    rows += job.rows;
    bytes += job.bytes;
    Leave(job, batch);
    if (rows == 0 || rows >= options_.max_batch) break;
  }
  std::erase_if(queue_, [](const Job& job) { return job.bytes < 0; });
  return batch;
}

void Batcher::Work() {
  while (true) {
    std::unique_lock lock(mutex_);
    has_work_.wait(lock, [this] { return is_stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    std::vector<Job> batch = TakeBatch();
    lock.unlock();
    Run(std::move(batch));
  }
}

void Batcher::RunAlone(const Prediction& prediction) const {
  if (prediction.cancellation.stop_requested()) return prediction.done(Abandoned());
  const bool has_rows = !prediction.inputs.empty() && HasRows(prediction.signature->inputs[0]);
  metrics_.CountBatch(has_rows ? std::max<int64_t>(prediction.inputs[0].shape().dim(0), 1) : 1);
  prediction.done(CatchExceptions([&] {
    return servable_.Run(*prediction.signature, prediction.inputs, prediction.outputs,
                         prediction.cancellation);
  }));
}

StatusOr<std::vector<Tensor>> Batcher::RunJoined(std::span<const Job> jobs, int64_t rows) const {
  const Prediction& first = jobs[0].prediction;
  std::vector<Tensor> inputs = first.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!HasRows(first.signature->inputs[i])) continue;
    RUNNEL_ASSIGN_OR_RETURN(inputs[i],
                            AllocateTensor(inputs[i].dtype(), WithDim(inputs[i].shape(), 0, rows)));
    auto* next = static_cast<char*>(MutableData(inputs[i]));
    for (const Job& job : jobs) {
      const Tensor& part = job.prediction.inputs[i];
      CopyElements(part.dtype(), part.data(), next, part.num_elements());
      next += ByteSize(part);
    }
  }
  // It is cancelled once all its clients have left.
  std::stop_source of_all;
  std::atomic<size_t> staying = jobs.size();
  const auto leave = [&] {
    if (--staying == 0) of_all.request_stop();
  };
  std::deque<std::stop_callback<std::remove_const_t<decltype(leave)>>> watches;
  for (const Job& job : jobs) watches.emplace_back(job.prediction.cancellation, leave);
  metrics_.CountBatch(rows);
  RUNNEL_ASSIGN_OR_RETURN(
      std::vector<Tensor> outputs,
      servable_.Run(*first.signature, inputs, first.outputs, of_all.get_token()));
  for (const Tensor& output : outputs) {
    if (output.shape().dim(0) != rows) return Internal("an output lacks a row for each input");
  }
  return outputs;
}

void Batcher::Run(std::vector<Job> jobs) const {
  std::erase_if(jobs, [](const Job& job) {
    const bool has_left = job.prediction.cancellation.stop_requested();
    if (has_left) job.prediction.done(Abandoned());
    return has_left;
  });
  int64_t rows = 0;
  for (const Job& job : jobs) rows += job.rows;
  if (jobs.size() > 1) {
    const auto whole = CatchExceptions([&] { return RunJoined(jobs, rows); });
    for (int64_t first = 0; const Job& job : jobs) {
      if (!whole.ok()) break;
      job.prediction.done(CatchExceptions([&] { return RowsOf(*whole, first, job.rows); }));
      first += job.rows;
    }
    if (whole.ok()) return;
  }
  // So one bad request fails alone.
  for (const Job& job : jobs) RunAlone(job.prediction);
}

}  // namespace runnel::serving::internal
