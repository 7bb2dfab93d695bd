#include "runnel/kernels/fused/fused_loop_steps.h"

#include <algorithm>
#include <limits>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/dcheck.h"

namespace runnel::fused {
namespace {

using Action = FusedLoop::Action;
using Instructions = std::span<const FusedLoop::Instruction>;
using simd::Link;

float NeutralOf(std::string_view loop) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  return loop == "Maximum" ? -kInfinity : loop == "Minimum" ? kInfinity : loop == "Mul" ? 1 : 0;
}

// A loop as one or two links.
struct Linkable {
  std::string_view loop;
  Link::Op op;
  Link::Op then = Link::kEnd;
};

constexpr Linkable kLinkable[] = {{"AddV2", Link::kAdd},
                                  {"Mul", Link::kMul},
                                  {"Sub", Link::kSub},
                                  {"RealDiv", Link::kDiv},
                                  {"Maximum", Link::kMaximum},
                                  {"Minimum", Link::kMinimum},
                                  {"SquaredDifference", Link::kSub, Link::kSquare},
                                  {"Neg", Link::kNeg},
                                  {"Abs", Link::kAbs},
                                  {"Square", Link::kSquare},
                                  {"Sqrt", Link::kSqrt},
                                  {"Rsqrt", Link::kSqrt, Link::kReciprocal},
                                  {"Reciprocal", Link::kReciprocal},
                                  {"Relu", Link::kRelu},
                                  {"Exp", Link::kExp},
                                  {"Tanh", Link::kTanh},
                                  {"Sigmoid", Link::kSigmoid},
                                  {"Erf", Link::kErf}};

class StepWriter {
 public:
  explicit StepWriter(const FusedLoop& fused_loop)
      : fused_loop_(fused_loop), readers_(fused_loop.values.size()) {
    for (const FusedLoop::Instruction& each : fused_loop.instructions) {
      for (const int operand : each.operands) ++readers_[operand];
    }
  }

  std::vector<FusedLoopStep> Write() const {
    // A chain goes through its links once for each pair of vectors. With more pairs than this, a
    // loop for each op is as fast.
    constexpr int64_t kMostPairs = 4;
    const bool is_tiny =
        fused_loop_.rows * CeilDiv(fused_loop_.columns, 2 * simd::GetChains().lanes) <= kMostPairs;
    std::vector<FusedLoopStep> steps;
    for (Instructions rest = fused_loop_.instructions; !rest.empty();) {
      size_t taken = 0;
      while (is_tiny && taken < rest.size() && LinksFor(rest[taken]) != nullptr) ++taken;
      if (taken > 1) {
        steps.push_back(ChainOf(rest.first(taken)));
      } else if (IsGuardedSoftmax(rest)) {
        taken = 3;
        steps.push_back({.action = Action::kSoftmax,
                         .num_operands = 2,
                         .operands = {rest[0].operands[0], rest[2].operands[1]},
                         .result = rest[2].result});
      } else {
        taken = 1;
        steps.push_back(StepOf(rest[0]));
      }
      rest = rest.subspan(taken);
    }
    return steps;
  }

 private:
  // Whether nothing but that many operands of instructions needs the value.
  bool HasOnlyReaders(int value, int readers) const {
    const FusedLoop::Value& read = fused_loop_.values[value];
    return readers_[value] == readers && read.output < 0 && !read.is_in_place;
  }

  FusedLoopStep StepOf(const FusedLoop::Instruction& each) const {
    RUNNEL_DCHECK(!each.operands.empty() && std::ssize(each.operands) <= simd::kMaxOperands);
    FusedLoopStep step = {
        .action = each.action,
        .num_operands = static_cast<int>(each.operands.size()),
        .result = each.result,
        .alpha = each.action == Action::kFoldEachRow ? NeutralOf(each.loop) : each.alpha,
        .divisor = each.divisor};
    std::ranges::copy(each.operands, step.operands.begin());
    const DType dtype = fused_loop_.values[each.operands.back()].dtype;
    if (each.action == Action::kCast)
      step.convert = FindConverter(dtype, fused_loop_.values[each.result].dtype);
    if (!each.loop.empty())
      step.entry =
          simd::FindLoop(each.loop, each.loop == "SelectV2" ? simd::CarrierOf(dtype) : dtype);
    RUNNEL_DCHECK(each.action != Action::kLoop || step.entry != nullptr);
    // Softmax and the reductions are for floats only.
    RUNNEL_DCHECK(each.action == Action::kLoop || each.action == Action::kCast ||
                  dtype == DType::kFloat);
    return step;
  }

  // Whether they begin with where(isnan(y), filler, y) of a softmax y, which is how PyTorch exports
  // attention whose mask may hide a whole row. A row of y is all NaN or has none, so one test
  // serves for it.
  bool IsGuardedSoftmax(Instructions next) const {
    if (next.size() < 3 || next[0].action != Action::kSoftmax || next[1].loop != "IsNan" ||
        next[2].loop != "SelectV2")
      return false;
    const int softmax = next[0].result;
    const std::vector<int>& choice = next[2].operands;
    return next[1].operands[0] == softmax && choice[0] == next[1].result && choice[2] == softmax &&
           fused_loop_.values[choice[1]].per_row && HasOnlyReaders(softmax, 2) &&
           HasOnlyReaders(next[1].result, 1);
  }

  // Null if no chain can take it.
  const Linkable* LinksFor(const FusedLoop::Instruction& each) const {
    const FusedLoop::Value& result = fused_loop_.values[each.result];
    if (each.action != Action::kLoop || result.dtype != DType::kFloat || result.per_row)
      return nullptr;
    const Linkable* const found = std::ranges::find(kLinkable, each.loop, &Linkable::loop);
    return found == std::end(kLinkable) ? nullptr : found;
  }

  FusedLoopStep ChainOf(Instructions instructions) const {
    std::vector<Link> links;
    const auto read = [&](Link::Op op, int value) {
      const int shift = fused_loop_.values[value].per_row ? Link::kPerRow : 0;
      links.push_back({static_cast<Link::Op>(op + shift), value});
    };
    int at_hand = -1;
    for (const FusedLoop::Instruction& each : instructions) {
      const Linkable& linkable = *LinksFor(each);
      int first = each.operands.front();
      int second = each.operands.back();
      if (second == at_hand && (linkable.op == Link::kAdd || linkable.op == Link::kMul))
        std::swap(first, second);
      if (first != at_hand) {
        read(Link::kLoad, first);
      } else if (HasOnlyReaders(first, 1)) {
        links.pop_back();  // Its store.
      }
      if (each.operands.size() == 2) {
        read(linkable.op, second);
      } else {
        links.push_back({linkable.op});
      }
      if (linkable.then != Link::kEnd) links.push_back({linkable.then});
      at_hand = each.result;
      links.push_back({Link::kStore, at_hand});
    }
    links.push_back({Link::kEnd});
    return {.action = Action::kLoop, .links = std::move(links)};
  }

  const FusedLoop& fused_loop_;
  // For each value, how many operands of instructions it is.
  std::vector<int> readers_;
};

}  // namespace

std::vector<FusedLoopStep> StepsOf(const FusedLoop& fused_loop) {
  return StepWriter(fused_loop).Write();
}

}  // namespace runnel::fused
