#include "runnel/core/runtime/plugins/plugin_context.h"

#include <algorithm>
#include <cstring>

#include "runnel/core/base/errors.h"
#include "runnel/core/framework/dtype_traits.h"
#include "runnel/core/framework/kernel_call.h"
#include "runnel/core/framework/shape_math.h"

runnel::Status RunnelContext::Outcome(RunnelCode code) const {
  if (code == RUNNEL_OK) return {};
  if (!failure.ok()) return failure;
  return {static_cast<runnel::StatusCode>(code), "the plugin gave no reason"};
}

namespace runnel {
namespace {

static_assert(RUNNEL_FLOAT == static_cast<int>(DType::kFloat));
static_assert(RUNNEL_UINT64 == static_cast<int>(DType::kUInt64));
static_assert(RUNNEL_UNIMPLEMENTED == static_cast<int>(StatusCode::kUnimplemented));

// No exception may reach the plugin. An error is kept, in case the plugin gives up because of it.
bool Attempt(RunnelContext* context, FunctionRef<Status()> body) noexcept {
  const Status status = CatchExceptions(body);
  if (!status.ok()) context->failure = status;
  return status.ok();
}

Status WrongPhase() { return Internal("the plugin called the host in the wrong phase"); }

// `shape` must outlive the call to the plugin.
Status Describe(DType dtype, const Shape& shape, const Tensor* value, RunnelTensor* out) {
  const bool readable = value != nullptr && IsTriviallyCopyable(dtype);
  const RunnelTensor described = {.struct_size = out->struct_size,
                                  .dtype = static_cast<RunnelDType>(dtype),
                                  .device = RUNNEL_DEVICE_CPU,
                                  .rank = shape.rank(),
                                  .dims = shape.dims().data(),
                                  .data = readable ? const_cast<void*>(value->data()) : nullptr};
  std::memcpy(out, &described, std::min(out->struct_size, sizeof(described)));
  return OkStatus();
}

Status Describe(const Tensor& tensor, RunnelTensor* out) {
  return Describe(tensor.dtype(), tensor.shape(), &tensor, out);
}

template <typename T>
const T* FindAttr(RunnelContext* context, const char* name) {
  const Attrs& attrs = context->running     ? context->running->attrs()
                       : context->preparing ? context->preparing->attrs()
                                            : context->inferring->attrs();
  const AttrValue* value = attrs.Find(name);
  return value == nullptr ? nullptr : value->As<T>();
}

template <typename T, typename Out>
bool ReadAttr(RunnelContext* context, const char* name, Out* out) {
  const T* value = FindAttr<T>(context, name);
  if (value != nullptr) *out = static_cast<Out>(*value);
  return value != nullptr;
}

RunnelCode Fail(RunnelContext* context, RunnelCode code, const char* message) {
  Attempt(context, [&] { return Status(static_cast<StatusCode>(code), message ? message : ""); });
  return code;
}

int32_t NumInputs(RunnelContext* context) {
  return context->running     ? context->running->num_inputs()
         : context->preparing ? context->preparing->num_inputs()
                              : context->inferring->num_inputs();
}

bool Input(RunnelContext* context, int32_t index, RunnelTensor* out) {
  return Attempt(context, [&] {
    if (context->running) return Describe(context->running->input(index), out);
    if (const PrepareContext* c = context->preparing) {
      return Describe(c->input_dtype(index), c->input_shape(index), c->constant(index), out);
    }
    return Describe(context->inferring->dtype(index), context->inferring->shape(index), nullptr,
                    out);
  });
}

bool ConstantInput(RunnelContext* context, int32_t index, RunnelTensor* out) {
  return Attempt(context, [&] {
    ShapeContext* c = context->inferring;
    return c ? Describe(c->dtype(index), c->shape(index), c->constant(index), out) : WrongPhase();
  });
}

bool Output(RunnelContext* context, int32_t index, RunnelTensor* out) {
  return Attempt(context, [&] {
    if (context->running) return Describe(context->running->output(index), out);
    const PrepareContext* c = context->preparing;
    return c ? Describe(c->output_dtype(index), c->output_shape(index), nullptr, out)
             : WrongPhase();
  });
}

bool SetOutputShape(RunnelContext* context, int32_t index, int32_t rank, const int64_t* dims) {
  return Attempt(context, [&] {
    if (rank > kMaxRank) return InvalidArgument("an output of rank ", rank, " is past the limit");
    const Shape shape = rank < 0 ? Shape::UnknownRank() : Shape(std::span(dims, rank));
    if (context->running) return context->running->AllocateOutput(index, shape);
    if (!context->inferring) return WrongPhase();
    context->inferring->SetOutput(index, shape);
    return OkStatus();
  });
}

bool AttrInt(RunnelContext* context, const char* name, int64_t* value) {
  return ReadAttr<int64_t>(context, name, value) || ReadAttr<bool>(context, name, value) ||
         ReadAttr<DType>(context, name, value);
}

bool AttrString(RunnelContext* context, const char* name, const char** value) {
  const auto* text = FindAttr<std::string>(context, name);
  if (text != nullptr) *value = text->c_str();
  return text != nullptr;
}

bool AttrInts(RunnelContext* context, const char* name, const int64_t** values, size_t* count) {
  const auto* list = FindAttr<std::vector<int64_t>>(context, name);
  if (list == nullptr) return false;
  *values = list->data();
  *count = list->size();
  return true;
}

int32_t ThreadLimit(RunnelContext* context) {
  if (context->running) return context->running->call().host.threads.limit();
  return context->preparing ? context->preparing->call().host.threads.limit() : 1;
}

bool RequestScratch(RunnelContext* context, size_t bytes) {
  if (!context->preparing) return false;
  context->preparing->RequestScratch(static_cast<int64_t>(std::min<size_t>(bytes, kMaxElements)));
  return true;
}

void* Scratch(RunnelContext* context) {
  return context->running ? context->running->scratch() : nullptr;
}

void RunTasks(RunnelContext* context, int32_t count, void (*task)(void*, int32_t), void* argument) {
  if (context->running) {
    context->running->RunTasks(count, [&](int index) { task(argument, index); });
  } else {
    for (int32_t index = 0; index < count; ++index) task(argument, index);
  }
}

RunnelCode CheckInterrupted(RunnelContext* context) {
  if (!context->running || Attempt(context, [&] { return context->running->CheckInterrupted(); })) {
    return RUNNEL_OK;
  }
  return static_cast<RunnelCode>(context->failure.code());
}

}  // namespace

void AddContextFunctions(RunnelHost& host) {
  host.fail = Fail;
  host.num_inputs = NumInputs;
  host.input = Input;
  host.attr_int = AttrInt;
  host.attr_float = ReadAttr<float, float>;
  host.attr_string = AttrString;
  host.attr_ints = AttrInts;
  host.constant_input = ConstantInput;
  host.set_output_shape = SetOutputShape;
  host.output = Output;
  host.thread_limit = ThreadLimit;
  host.request_scratch = RequestScratch;
  host.scratch = Scratch;
  host.run_tasks = RunTasks;
  host.check_interrupted = CheckInterrupted;
}

}  // namespace runnel
