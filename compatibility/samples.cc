#include "runnel/compatibility/samples.h"

#include <cmath>

namespace runnel::compatibility {
namespace {

Status WriteNetwork(const std::string& folder, const Scope& answers) {
  const Network network;
  const std::vector<Feed> feeds = {{network.x, Batch()}};
  const training::Saver saver(network.scope);
  RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(network.scope));
  RUNNEL_RETURN_IF_ERROR(session.RunInit());
  for (int i = 0; i < 3; ++i) RUNNEL_RETURN_IF_ERROR(session.RunTarget(network.step, feeds));

  RUNNEL_RETURN_IF_ERROR(saver.Save(session, folder + "/checkpoint/model.ckpt", 3).status());
  const Signature signature = {.inputs = {{"x", network.x}}, .outputs = {{"y", network.y}}};
  RUNNEL_RETURN_IF_ERROR(
      ExportSavedModel(session, {{kDefaultSignature, signature}}, folder + "/saved_model"));
  RUNNEL_RETURN_IF_ERROR(ExportFrozenGraph(session, signature, folder + "/frozen.pb"));

  const Variable saved(answers, "y", *session.Fetch(network.y, feeds));
  RUNNEL_RETURN_IF_ERROR(session.RunTarget(network.step, feeds));
  const Variable resumed(answers, "y_after_a_step", *session.Fetch(network.y, feeds));
  return answers.status();
}

Status WriteTrees(const std::string& folder, const Scope& answers) {
  const trees::BoostedTreesClassifier classifier(
      {.label = "kind", .rounds = 4, .depth = 3, .model_dir = folder + "/tree_checkpoint"});
  RUNNEL_ASSIGN_OR_RETURN(const trees::TreeModel model, classifier.Train(Rows()));
  RUNNEL_RETURN_IF_ERROR(model.Save(folder + "/trees"));
  const Variable logits(answers, "logits", model.Predict(Rows())->logits);

  const trees::BoostedTreesRegressor regressor(
      {.label = "y", .rounds = 2, .depth = 2, .model_dir = folder + "/sales_checkpoint"});
  RUNNEL_ASSIGN_OR_RETURN(const trees::TreeModel sales, regressor.Train(Sales()));
  RUNNEL_RETURN_IF_ERROR(sales.Save(folder + "/sales"));
  const Variable margins(answers, "margins", Margins(sales));
  return answers.status();
}

Status WriteJob(const std::string& folder, const Scope& answers) {
  Job job;
  job.Step(/*second_goes_first=*/false);
  job.Step(/*second_goes_first=*/false);
  RUNNEL_RETURN_IF_ERROR(training::Saver(job.scope).Save(folder + "/job/model").status());
  const Variable next(answers, "job_after_a_step", *job.Step(/*second_goes_first=*/true).tensor());
  return answers.status();
}

}  // namespace

Job::Job()
    : weight_(scope, "weight", 1.0),
      table_(ops::MutableHashTableV2(scope, DType::kString, DType::kFloat)),
      count_([](const Scope& in, const std::vector<Output>& /*none*/) {
        const Variable calls(in, "calls", 0.0);
        calls.AssignAdd(in, 1);
        return std::vector{calls.Read(in)};
      }),
      dense_(scope, {.units = 1}) {}

Output Job::Step(bool second_goes_first) {
  const Scope& s = scope;
  const auto predict = [&] { return ops::Sum(s, dense_(s, {{1.0, 2.0}}), {0, 1}); };
  for (const bool is_second : {second_goes_first, !second_goes_first}) {
    const GradientTape tape(s);
    (is_second ? second_ : first_).Minimize(s, ops::Sin(s, is_second ? weight_ * 3 : predict()));
  }
  const Output sum = ops::LookupTableFindV2(s, table_, "sum", 0.0F) + ops::RandomUniform(s, {});
  ops::LookupTableInsertV2(s, table_, "sum", sum);
  return ops::Pack(s, {predict(), weight_, sum, count_(s)[0]});
}

Network::Network() : x(ops::Placeholder(scope, DType::kFloat, {.shape = {-1, 4}})) {
  const nn::Sequential model = {nn::Dense(scope, {.units = 5}), nn::LayerNorm(scope), nn::Tanh,
                                nn::Dense(scope, {.units = 4})};
  y = model(scope, x);
  weights = model.variables();
  step = training::Adam({.learning_rate = 0.1})
             .Minimize(scope, nn::MeanSquaredError(scope, y, x),
                       {.global_step = training::GetOrCreateGlobalStep(scope)});
}

Tensor Batch() { return *Tensor::FromValues<float>({2, 4}, {1, -2, 3, 0.5, 0, 4, -1, 2}); }

trees::Table Rows() {
  const std::vector<std::string> names = {"red", "green", "blue", "", "grey"};
  std::vector<float> sizes;
  std::vector<std::string> colours;
  std::vector<std::string> kinds;
  for (int row = 0; row < 100; ++row) {
    sizes.push_back(row % 7 == 0 ? NAN : static_cast<float>(row));
    colours.push_back(names[row % 5]);
    kinds.emplace_back(row % 5 == 1 ? "leaf" : row > 60 || row % 7 == 0 ? "rock" : "pebble");
  }
  return {{trees::Column::OfNumbers("size", sizes), trees::Column::OfTexts("colour", colours),
           trees::Column::OfTexts("kind", kinds)}};
}

trees::Table Sales() {
  std::vector<double> seconds;
  std::vector<std::string> shops;
  std::vector<double> sums;
  for (int row = 0; row < 1200; ++row) {
    seconds.push_back(row % 7 == 0 ? -1 : 1'700'000'000 + row % 7);
    shops.push_back(std::to_string(row % 300));
    sums.push_back(1e9 + row % 2 * 8 + (row % 7 == 0 || row % 7 > 4 ? 4 : 0));
  }
  trees::Table table = {{trees::Column::OfDoubles("time", seconds),
                         trees::Column::OfTexts("shop", shops),
                         trees::Column::OfDoubles("y", sums)}};
  table.columns[0].format = {.kind = ColumnFormat::kNumbers,
                             .missing = {"-1"},
                             .not_missing = {"NA"},
                             .missing_values = {-1},
                             .delimiter = ';',
                             .decimal = ',',
                             .order = "dmy",
                             .first_year = 1900,
                             .is_precise = true,
                             .namesakes = 2};
  return table;
}

Tensor Margins(const trees::TreeModel& model) {
  const Tensor values = model.Predict(Sales())->values;
  std::vector<float> margins;
  for (const double value : values.values<double>()->first(14))
    margins.push_back(static_cast<float>(value - 1e9));
  return *Tensor::FromValues<float>({14}, margins);
}

Status WriteSamples(const std::string& folder) {
  const Scope answers = Scope::NewEagerScope();
  RUNNEL_RETURN_IF_ERROR(WriteNetwork(folder, answers));
  RUNNEL_RETURN_IF_ERROR(WriteTrees(folder, answers));
  RUNNEL_RETURN_IF_ERROR(WriteJob(folder, answers));
  return training::Saver(answers).Save(folder + "/answers/answers").status();
}

}  // namespace runnel::compatibility
