// Loop and Scan.

#include <algorithm>

#include "runnel/cc/onnx/ops/iteration.h"
#include "runnel/cc/ops/list_ops.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::onnx {
namespace {

using Values = std::vector<Value>;

Values InputsBetween(const OnnxNode& node, int begin, int end) {
  Values values;
  for (int i = begin; i < end; ++i) values.push_back(node.value(i));
  return values;
}

// The body takes and gives `extra` values besides the carried ones and what it scans or emits.
void CheckBody(const OnnxNode& node, const Subgraph& body, int inputs, int carried, int extra) {
  const StoredGraph& graph = body.stored();
  Require(std::ssize(graph.inputs) == inputs, "its body must take ", inputs, " inputs, but takes ",
          graph.inputs.size());
  const int least = extra + std::max(carried, node.num_outputs());
  Require(std::ssize(graph.outputs) >= least, "its body must give ", least, " outputs, but gives ",
          graph.outputs.size());
}

// What the body gives from `first` on: the carried values, then those of the node's other outputs.
Iteration Divide(const OnnxNode& node, const Values& results, int first, int carried) {
  const auto begin = results.begin() + first;
  Iteration iteration = {.carried = {begin, begin + carried}};
  for (int i = carried; i < node.num_outputs(); ++i) {
    if (node.wants_output(i)) iteration.emitted.push_back(begin[i]);
  }
  return iteration;
}

// The node's outputs, with a gap for each that it leaves out.
Values Gathered(const OnnxNode& node, const Values& carried, const Values& emitted) {
  Values outputs = carried;
  auto next = emitted.begin();
  for (int i = static_cast<int>(carried.size()); i < node.num_outputs(); ++i)
    outputs.push_back(node.wants_output(i) ? *next++ : Value());
  return outputs;
}

bool IsAlwaysTrue(const Output& condition) {
  const StatusOr<bool> holds =
      condition.operation().type() == "Const"
          ? condition.operation().attrs().Get<Tensor>("value").scalar<bool>()
          : false;
  return holds.ok() && *holds;
}

// As in ONNX Runtime, the body's condition ends even a loop that has none among its inputs.
Outputs Loop(const Scope& s, const OnnxNode& node) {
  const Subgraph body = node.Graph("body");
  const Values initial = InputsBetween(node, 2, node.num_inputs());
  const int carried = static_cast<int>(initial.size());
  CheckBody(node, body, 2 + carried, carried, 1);
  const Output count = node.has_input(0) ? AsScalar(s, node.input(0)) : Output();
  const Output condition = node.has_input(1) ? AsScalar(s, node.input(1)) : s.AsOutput(true);
  const auto is_vector = [&](int input) {
    return body.stored().inputs[input].type.shape.rank() == 1;
  };

  bool ends_early = false;
  const auto step = [&](const Scope& in, const Output& index, const Values& values) {
    Values arguments = {{is_vector(0) ? ops::ExpandDims(in, index, 0) : index},
                        {is_vector(1) ? in.AsOutput({true}) : in.AsOutput(true)}};
    arguments.insert(arguments.end(), values.begin(), values.end());
    const Values results = body.Import(in, arguments);
    Iteration iteration = Divide(node, results, 1, carried);
    iteration.condition = AsScalar(in, results[0].output);
    ends_early = !IsAlwaysTrue(results[0].output);
    return iteration;
  };
  Iteration last = Iterate(s, count, condition, initial, step);
  const bool runs_all = !ends_early && (!node.has_input(1) || IsAlwaysTrue(node.input(1)));
  const std::optional<Integers> known =
      runs_all && node.has_input(0) ? node.integers(0) : std::nullopt;
  for (Value& list : last.emitted)
    list = Stacked(s, list, known ? std::max<int64_t>(known->at(0), 0) : kUnknownDim);
  return node.Give(Gathered(node, last.carried, last.emitted));
}
RUNNEL_ONNX_OP(
    "Loop", Loop,
    {.attributes = "body",
     .note =
         "Loops nest up to 6 deep. A value whose rank the body does not tell must keep its rank."});

Integers ListOf(const OnnxNode& node, std::string_view name, int64_t size) {
  Integers numbers = node.Ints(name);
  Require(numbers.empty() || std::ssize(numbers) == size, "'", name, "' must have ", size,
          " numbers, but has ", numbers.size());
  numbers.resize(size);
  return numbers;
}

Integers DirectionsOf(const OnnxNode& node, std::string_view name, int64_t size) {
  const Integers directions = ListOf(node, name, size);
  for (const int64_t direction : directions)
    Require(direction == 0 || direction == 1, "'", name, "' must hold 0 or 1, not ", direction);
  return directions;
}

// The size of the first axis, which they must share.
Output CommonLength(const Scope& s, const Values& tensors) {
  Output length = SizeAt(s, tensors[0].output, 0);
  const int64_t known = tensors[0].output.shape().dim(0);
  for (const Value& other : std::span(tensors).subspan(1)) {
    if (known != kUnknownDim && other.output.shape().dim(0) == known) continue;
    const Output size = SizeAt(s, other.output, 0);
    length = Asserted(s, length, length == size,
                      {"the scanned inputs differ in length:", length, "and", size});
  }
  return length;
}

Value RowAt(const Scope& s, const Value& tensor, const Output& index) {
  return {ops::GatherV2(s, tensor.output, index, 0), tensor.element};
}

// Runs the body on the first `length` rows of `scanned`.
Iteration ScanRows(const Scope& s, const OnnxNode& node, const Output& length, const Values& states,
                   const Values& scanned, const Integers& directions) {
  return Iterate(s, length, {}, states, [&](const Scope& in, const Output& index, Values values) {
    for (size_t i = 0; i < scanned.size(); ++i)
      values.push_back(RowAt(in, scanned[i], directions[i] == 0 ? index : length - 1 - index));
    return Divide(node, node.Graph("body").Import(in, values), 0, static_cast<int>(states.size()));
  });
}

// In opset 8 every input is a batch, whose sequences may have lengths of their own.
Values ScanBatch(const Scope& s, const OnnxNode& node, const Values& states,
                 const Values& scanned) {
  const Integers directions = DirectionsOf(node, "directions", std::ssize(scanned));
  Values batches = scanned;
  batches.insert(batches.end(), states.begin(), states.end());
  if (node.has_input(0)) batches.push_back(node.value(0));
  const int64_t steps = scanned[0].output.shape().dim(1);
  const auto scan_one = [&](const Scope& in, const Output& index, const Values& /*carried*/) {
    const auto rows_of = [&](Values tensors) {
      for (Value& tensor : tensors) tensor = RowAt(in, tensor, index);
      return tensors;
    };
    const Values rows = rows_of(scanned);
    const Output longest = CommonLength(in, rows);
    Output length = longest;
    if (node.has_input(0)) {
      length = AsScalar(in, RowAt(in, node.value(0), index).output);
      length = Asserted(in, length, ops::LogicalAnd(in, length > 0, length <= longest),
                        {"sequence_lens must be from 1 to", longest, "but has", length});
    }
    Iteration last = ScanRows(in, node, length, rows_of(states), rows, directions);
    for (Value& list : last.emitted) {
      // The items that this adds read as zeros.
      list.output = ops::TensorListResize(in, list.output, CastTo(in, longest, DType::kInt32));
      last.carried.push_back(Stacked(in, list, steps));
    }
    return Iteration{.emitted = last.carried};
  };
  Values outputs = Iterate(s, CommonLength(s, batches), {}, {}, scan_one).emitted;
  for (Value& list : outputs) list = Stacked(s, list, scanned[0].output.shape().dim(0));
  const auto emitted = outputs.begin() + std::ssize(states);
  return Gathered(node, {outputs.begin(), emitted}, {emitted, outputs.end()});
}

Outputs Scan(const Scope& s, const OnnxNode& node) {
  const int first = node.opset() < 9 ? 1 : 0;
  const int inputs = node.num_inputs() - first;
  const int64_t num_scanned = node.Int("num_scan_inputs");
  Require(num_scanned >= 1 && num_scanned <= inputs, "num_scan_inputs must be from 1 to ", inputs,
          ", not ", num_scanned);
  const int carried = inputs - static_cast<int>(num_scanned);
  const Subgraph body = node.Graph("body");
  CheckBody(node, body, inputs, carried, 0);
  const Values states = InputsBetween(node, first, first + carried);
  Values scanned = InputsBetween(node, first + carried, node.num_inputs());
  if (first == 1) return node.Give(ScanBatch(s, node, states, scanned));

  const Integers input_axes = ListOf(node, "scan_input_axes", num_scanned);
  for (size_t i = 0; i < scanned.size(); ++i)
    scanned[i].output = ToFront(s, scanned[i].output, input_axes[i]);
  const Iteration last = ScanRows(s, node, CommonLength(s, scanned), states, scanned,
                                  DirectionsOf(node, "scan_input_directions", num_scanned));
  const int64_t emitted = std::ssize(body.stored().outputs) - carried;
  const Integers axes = ListOf(node, "scan_output_axes", emitted);
  const Integers directions = DirectionsOf(node, "scan_output_directions", emitted);
  Values outputs = Gathered(node, last.carried, last.emitted);
  for (int i = 0; carried + i < node.num_outputs(); ++i) {
    if (!node.wants_output(carried + i)) continue;
    Value& value = outputs[carried + i];
    value = Stacked(s, value, scanned[0].output.shape().dim(0));
    if (directions[i] == 1) value.output = ops::ReverseV2(s, value.output, {0});
    value.output = FromFront(s, value.output, axes[i]);
  }
  return node.Give(outputs);
}
RUNNEL_ONNX_OP("Scan", Scan,
               {.attributes = "body num_scan_inputs directions scan_input_axes "
                              "scan_input_directions scan_output_axes scan_output_directions"});

}  // namespace
}  // namespace runnel::onnx
