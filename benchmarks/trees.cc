// What one row costs with 100 full trees of depth 6. Each call gets another row.

#include <benchmark/benchmark.h>

#include <cmath>
#include <random>

#include "runnel/runnel.h"

namespace runnel::trees {
namespace {

constexpr int64_t kRows = 50'000;
constexpr int64_t kFeatures = 28;

void OneRow(benchmark::State& state) {
  const bool has_categories = state.range(0) != 0;
  std::mt19937 random(1);
  std::vector<float> rows(kRows * kFeatures);
  Table table = {{Column::OfNumbers("y", std::vector<float>(kRows))}};
  for (int64_t f = 0; f < kFeatures; ++f) {
    Column column = Column::OfNumbers("x" + std::to_string(f), {});
    column.is_text = has_categories && f % 4 == 0;
    for (char name = 'a'; column.is_text && name <= 'z'; ++name)
      column.categories.emplace_back(1, name);
    for (int64_t row = 0; row < kRows; ++row) {
      const float value = column.is_text ? static_cast<float>(random() % 26)
                                         : std::normal_distribution<float>()(random);
      column.values.push_back(rows[row * kFeatures + f] = value);
      table.columns[0].values[row] += std::sin(value);
    }
    table.columns.push_back(std::move(column));
  }
  const TreeModel model =
      *BoostedTreesRegressor({.label = "y", .min_leaf_rows = 1}).Train(std::move(table));
  float logit = 0;
  for (int64_t row = 0; state.KeepRunning(); row = (row + 1) % kRows) {
    if (!model.PredictRow(std::span(rows).subspan(row * kFeatures, kFeatures), {&logit, 1}).ok())
      state.SkipWithError("it failed");
    benchmark::DoNotOptimize(logit);
  }
}
BENCHMARK(OneRow)->ArgName("categories")->Arg(0)->Arg(1)->Iterations(1'000'000);

}  // namespace
}  // namespace runnel::trees

BENCHMARK_MAIN();
