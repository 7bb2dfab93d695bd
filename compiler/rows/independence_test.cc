#include "runnel/compiler/rows/independence.h"

#include <functional>
#include <random>

#include "runnel/cc/graph/graph_access.h"
#include "runnel/cc/session/session_access.h"
#include "runnel/core/graph/prune.h"
#include "runnel/testing/graphs.h"

namespace runnel::passes {
namespace {

using internal::GraphAccess;
using Step = std::function<Output(const Scope&, const Output&)>;

struct Named {
  const char* name;
  Step step;
};

Output Weight(const Scope& s, const Shape& shape) {
  return s.AsOutput(test::RandomTensor(DType::kFloat, shape, 7));
}

Output RowCount(const Scope& s, const Output& x) { return ops::Shape(s, x)[0]; }

// Each takes and gives [rows, 4].
const std::vector<Named> kApart = {
    {"dense", [](auto& s, auto& x) { return ops::Tanh(s, ops::MatMul(s, x, Weight(s, {4, 4}))); }},
    {"softmax", [](auto& s, auto& x) { return ops::Softmax(s, x); }},
    {"centre a row", [](auto& s, auto& x) { return x - ops::Mean(s, x, 1, {.keep_dims = true}); }},
    {"sum along a row", [](auto& s, auto& x) { return ops::Cumsum(s, x, 1); }},
    {"transposed product",
     [](auto& s, auto& x) {
       const Output columns = ops::MatMul(s, Weight(s, {4, 4}), ops::Transpose(s, x, {1, 0}));
       return ops::Transpose(s, columns, {1, 0});
     }},
    {"halves",
     [](auto& s, auto& x) {
       return ops::Reshape(s, ops::Softmax(s, ops::Reshape(s, x, {-1, 2})), {-1, 4});
     }},
    {"attention within a row",
     [](auto& s, auto& x) {
       const Output tokens = ops::Reshape(s, x, {-1, 2, 2});
       const Output scores = ops::BatchMatMulV2(s, tokens, tokens, {.adj_y = true});
       return ops::Reshape(s, ops::BatchMatMulV2(s, ops::Softmax(s, scores), tokens), {-1, 4});
     }},
    {"convolution",
     [](auto& s, auto& x) {
       const Output images = ops::Reshape(s, x, {-1, 2, 2, 1});
       return ops::Reshape(s, ops::Conv2D(s, images, Weight(s, {3, 3, 1, 1}), {1, 1, 1, 1}, "SAME"),
                           {-1, 4});
     }},
    {"embedding",
     [](auto& s, auto& x) {
       return ops::GatherV2(s, Weight(s, {4, 4}), ops::ArgMax(s, x, 1), 0) + x;
     }},
    {"state of zeros", [](auto& s, auto& x) { return ops::Fill(s, ops::Shape(s, x), 0.5F) + x; }},
};

const std::vector<Named> kMixing = {
    {"centre the batch", [](auto& s, auto& x) { return x - ops::Mean(s, x, 0); }},
    {"largest of all", [](auto& s, auto& x) { return x - ops::Max(s, x, {0, 1}); }},
    {"sum along the batch", [](auto& s, auto& x) { return ops::Cumsum(s, x, 0); }},
    {"reversed", [](auto& s, auto& x) { return ops::ReverseV2(s, x, {0}); }},
    {"first row", [](auto&, auto& x) { return x + x[0]; }},
    {"attention between rows",
     [](auto& s, auto& x) {
       return ops::MatMul(s, ops::MatMul(s, x, x, {.transpose_b = true}), x);
     }},
    {"reshaped for a transpose",
     [](auto& s, auto& x) { return ops::Reshape(s, ops::Transpose(s, x, {1, 0}), {-1, 4}); }},
    {"batch as an image",
     [](auto& s, auto& x) {
       const Output image = ops::Reshape(s, x, {1, -1, 4, 1});
       return ops::Reshape(s, ops::Conv2D(s, image, Weight(s, {3, 3, 1, 1}), {1, 1, 1, 1}, "SAME"),
                           {-1, 4});
     }},
    {"divided by the size",
     [](auto& s, auto& x) { return x / ops::Cast(s, RowCount(s, x), DType::kFloat); }},
    {"position in the batch",
     [](auto& s, auto& x) {
       const Output places = ops::Cast(s, ops::Range(s, 0, RowCount(s, x), 1), DType::kFloat);
       return x + ops::Reshape(s, places, {-1, 1});
     }},
};

class Rows {
 public:
  explicit Rows(const Step& step) : y_(step(s_, x_)) {}

  Status Check() const {
    RUNNEL_RETURN_IF_ERROR(s_.status());
    RUNNEL_ASSIGN_OR_RETURN(const FunctionBody function,
                            ExtractRun({internal::SessionAccess::GraphOf(session_),
                                        {GraphAccess::EndpointOf(x_)},
                                        {GraphAccess::EndpointOf(y_)},
                                        {}}));
    return CheckRowsAreIndependent(function, std::array{x_.shape()}, 32);
  }

  // Whether a batch gives what its rows give alone.
  bool AreApart() const {
    const auto run = [&](const std::vector<double>& numbers) {
      const Tensor x = test::FromNumbers(DType::kFloat, {std::ssize(numbers) / 4, 4}, numbers);
      return test::Numbers(*session_.Fetch(y_, {{x_, x}}));
    };
    const std::vector<double> all = test::Numbers(test::RandomTensor(DType::kFloat, {5, 4}, 1));
    const std::vector<double> joined = run(all);
    for (int first = 0; first < 20; first += 4) {
      const std::vector<double> alone = run({all.begin() + first, all.begin() + first + 4});
      for (int i = 0; i < 4; ++i) {
        if (std::abs(alone[i] - joined[first + i]) > 1e-4) return false;
      }
    }
    return true;
  }

 private:
  const Scope s_ = Scope::NewRootScope();
  const Output x_ = ops::Placeholder(s_, DType::kFloat, {.shape = {-1, 4}});
  const Output y_;
  const Session session_ = test::NewSession(s_, {.optimize = false});
};

TEST(RowIndependence, HoldsForTheUsualLayers) {
  for (const auto& [name, step] : kApart) EXPECT_OK(Rows(step).Check()) << name;
}

TEST(RowIndependence, FailsForEachWayToMixRows) {
  for (const auto& [name, step] : kMixing) {
    const Rows rows(step);
    EXPECT_FALSE(rows.AreApart()) << name;
    EXPECT_ERROR(kFailedPrecondition, "row", rows.Check()) << name;
  }
  EXPECT_ERROR(kFailedPrecondition, "(Mean)", Rows(kMixing[0].step).Check());
}

TEST(RowIndependence, FailsForRandomDrawsAndForOutputsWithoutRows) {
  const Rows noisy([](auto& s, auto& x) { return x + ops::RandomUniform(s, {4}); });
  EXPECT_ERROR(kFailedPrecondition, "RandomUniform", noisy.Check());
  const Rows transposed([](auto& s, auto& x) { return ops::Transpose(s, x, {1, 0}); });
  EXPECT_ERROR(kFailedPrecondition, "does not have a row for each", transposed.Check());
}

TEST(RowIndependence, IsNeverClaimedForAChainThatMixes) {
  std::mt19937 random(1);
  int claims = 0;
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<Named> chain(4);
    std::string names;
    for (Named& each : chain) {
      const std::vector<Named>& steps = random() % 5 == 0 ? kMixing : kApart;
      each = steps[random() % steps.size()];
      names.append(each.name).append(", ");
    }
    const Rows rows([&](const Scope& s, Output x) {
      for (const Named& each : chain) x = each.step(s, x);
      return x;
    });
    if (!rows.Check().ok()) continue;
    ++claims;
    EXPECT_TRUE(rows.AreApart()) << names;
  }
  EXPECT_GT(claims, 25);
}

}  // namespace
}  // namespace runnel::passes
