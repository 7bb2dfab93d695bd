// Translators build on the shapes that they see, so those of a loop's values must hold in every
// iteration. The body is built for the first values, and then again for what they have in common
// with its results, until that no longer changes.

#include "runnel/cc/onnx/ops/iteration.h"

#include "runnel/cc/graph/inner_function.h"
#include "runnel/core/framework/shape_math.h"

namespace runnel::onnx {
namespace {

using internal::InnerFunction;

// After this many, all sizes are given up, in case a change is passing along a chain of values.
constexpr int kPreciseAttempts = 2;
constexpr int kMaxAttempts = 4;

Output Argument(InnerFunction& function, DType dtype, const Shape& shape = {}) {
  return function.AddArgument({.dtype = dtype, .shape = shape});
}

// A result that does not tell its rank nearly always keeps it, and the run checks that.
Value Conformed(const Scope& s, Value value, const KnownType& type) {
  if (type.contents.is_optional) return AsOptional(s, value);
  if (type.is_tensor() && type.shape().has_rank() && KnownType::Of(value).is_tensor() &&
      !value.output.shape().has_rank())
    value.output = ops::EnsureShape(s, value.output, Shape::OfRank(type.shape().rank()));
  return value;
}

// One attempt. The While's variables are the index, the condition if there is one, the carried
// values, and a list for each emitted one.
class LoopAttempt {
 public:
  LoopAttempt(const Scope& s, bool has_condition, std::vector<KnownType> types, IterationBody body)
      : s_(s), types_(std::move(types)), step_(s, "body") {
    const Scope in = step_.scope();
    const internal::UsingScope operators(in);
    const Output index = Argument(step_, DType::kInt64);
    if (has_condition) Argument(step_, DType::kBool);
    for (const KnownType& type : types_)
      arguments_.push_back(type.Label(Argument(step_, type.dtype(), type.shape())));
    given_ = body(in, index, arguments_);
    next_ = {index + 1};
    if (has_condition) next_.push_back(given_.condition);
    for (size_t i = 0; i < types_.size(); ++i) {
      const Value result = Conformed(in, given_.carried.at(i), types_[i]);
      next_types_.push_back(types_[i].Relaxed(KnownType::Of(result)));
      next_.push_back(result.output);
    }
  }

  bool is_settled() const { return next_types_ == types_; }

  std::vector<KnownType> NextTypes(bool keeps_sizes) const {
    std::vector<KnownType> types = next_types_;
    for (size_t i = 0; i < types.size() && !keeps_sizes; ++i) {
      std::optional<Shape>& shape = types[i].contents.shape;
      if (shape && shape->has_rank() && !given_.carried[i].output.IsSameAs(arguments_[i].output))
        shape = Shape::OfRank(shape->rank());
    }
    return types;
  }

  Iteration Finish(const Output& count, const Output& condition,
                   const std::vector<Value>& initial) {
    Outputs first = {s_.AsOutput(int64_t{0})};
    if (!condition.empty()) first.push_back(condition);
    const int first_carried = static_cast<int>(first.size());
    for (size_t i = 0; i < types_.size(); ++i)
      first.push_back(Conformed(s_, initial[i], types_[i]).output);
    Iteration last;
    for (const Value& item : given_.emitted) {
      Value list = EmptySequence(s_, KnownType::Of(item).element);
      first.push_back(std::exchange(list.output, Argument(step_, DType::kVariant)));
      next_.push_back(last.emitted.emplace_back(Appended(step_.scope(), list, item)).output);
    }
    InnerFunction test = Test(first, count, !condition.empty());
    if (const Status returned = step_.Return(next_); !returned.ok()) throw StatusError(returned);
    const Operation loop = *internal::AddLoop(s_, first, test, step_);
    if (!loop.ok()) throw StatusError(loop.status());

    int output = first_carried;
    for (size_t i = 0; i < types_.size(); ++i) {
      const Value value = Conformed(s_, types_[i].Label(loop.output(output++)), types_[i]);
      last.carried.push_back(given_.carried[i].contents.is_optional ? value : Unwrapped(s_, value));
    }
    for (Value& list : last.emitted) list.output = loop.output(output++);
    return last;
  }

 private:
  InnerFunction Test(const Outputs& first, const Output& count, bool has_condition) const {
    InnerFunction test(s_, "cond");
    const Scope in = test.scope();
    Outputs values;
    for (const Output& value : first)
      values.push_back(Argument(test, value.dtype(), Shape::UnknownRank()));
    Output holds = count.empty() ? values.at(1) : ops::Less(in, values[0], count);
    if (has_condition && !count.empty()) holds = ops::LogicalAnd(in, holds, values[1]);
    if (const Status returned = test.Return({holds}); !returned.ok()) throw StatusError(returned);
    return test;
  }

  const Scope s_;
  const std::vector<KnownType> types_;
  InnerFunction step_;
  std::vector<Value> arguments_;
  Iteration given_;
  Outputs next_;
  std::vector<KnownType> next_types_;
};

}  // namespace

Iteration Iterate(const Scope& s, const Output& count, const Output& condition,
                  const std::vector<Value>& initial, IterationBody body) {
  std::vector<KnownType> types;
  types.reserve(initial.size());
  for (const Value& value : initial) types.push_back(KnownType::Of(value));
  for (int attempts = 1; attempts <= kMaxAttempts; ++attempts) {
    LoopAttempt attempt(s, !condition.empty(), types, body);
    if (attempt.is_settled()) return attempt.Finish(count, condition, initial);
    types = attempt.NextTypes(/*keeps_sizes=*/attempts <= kPreciseAttempts);
  }
  Unsupported("a loop whose values keep changing their ranks");
}

}  // namespace runnel::onnx
