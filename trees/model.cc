// Storing a model, and predicting with it.

#include "runnel/trees/model.h"

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/tfrecord/records.h"
#include "runnel/trees/loss.h"
#include "runnel/trees/model_state.h"
#include "runnel/trees/names.h"

namespace runnel::trees {
namespace {

// One TFRecord, for its checksum.
constexpr std::string_view kFileName = "trees.runnel";

// Without what only a job that resumes needs.
StoredForest ForInference(StoredForest forest) {
  forest.origin.clear();
  if (forest.keeps_best_round) forest.KeepRounds(BestRound(forest));
  return forest;
}

// Returns the first of the likeliest.
int64_t ToProbabilities(std::span<const float> logits, float* probabilities) {
  if (logits.size() == 1) {
    const float odds = std::exp(-std::abs(logits[0]));
    const int64_t likelier = logits[0] > 0 ? 1 : 0;
    probabilities[likelier] = 1 / (1 + odds);
    probabilities[1 - likelier] = odds / (1 + odds);
    return likelier;
  }
  const auto greatest = std::ranges::max_element(logits);
  float sum = 0;
  for (size_t k = 0; k < logits.size(); ++k)
    sum += probabilities[k] = std::exp(logits[k] - *greatest);
  for (size_t k = 0; k < logits.size(); ++k) probabilities[k] /= sum;
  return greatest - logits.begin();
}

}  // namespace

TreeModel::State::State(StoredForest given)
    : forest(ForInference(std::move(given))), for_batches(forest), for_rows(forest) {
  std::vector<std::string> names(forest.features.size());
  std::ranges::transform(forest.features, names.begin(), &ForestFeature::name);
  const std::vector<std::string> inputs = SignatureKeys(names);
  for (size_t f = 0; f < names.size(); ++f) {
    const ForestFeature& feature = forest.features[f];
    features.push_back({feature.name, feature.is_categorical, feature.categories, 0, feature.format,
                        !feature.cuts.empty(), inputs[f]});
    if (!feature.is_categorical && !(feature.cuts.empty() && feature.format.missing_values.empty()))
      adapted.push_back(f);
  }
  is_used.resize(names.size());
  double total = 0;
  for (const ForestTree& tree : forest.trees) {
    for (const ForestNode& node : tree.nodes) {
      if (node.is_leaf()) continue;
      features[node.feature].importance += node.gain;
      is_used[node.feature] = true;
      total += node.gain;
    }
  }
  for (Feature& feature : features) feature.importance /= total > 0 ? total : 1;
}

TreeModel::TreeModel(StoredForest forest) : state_(std::make_shared<State>(std::move(forest))) {}

StatusOr<TreeModel> TreeModel::Load(const std::string& folder) {
  return CatchExceptions([&]() -> StatusOr<TreeModel> {
    const std::string path = JoinPath(folder, kFileName);
    if (!PathExists(path))
      return NotFound("there is no model of trees in ", folder, ", which has no ", kFileName);
    RUNNEL_ASSIGN_OR_RETURN(RecordReader reader, RecordReader::Open(path));
    RUNNEL_ASSIGN_OR_RETURN(const std::optional<std::string_view> record, reader.Next());
    StatusOr<StoredForest> forest = record ? ParseForest(*record) : DataLoss("it is empty");
    if (!forest.ok()) return forest.status().WithContext(path);
    return TreeModel(std::move(*forest));
  });
}

Status TreeModel::Save(const std::string& folder) const {
  RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, SerializeForest(state_->forest));
  std::string record;
  AppendRecord(record, bytes);
  RUNNEL_RETURN_IF_ERROR(CreateFolder(folder));
  RUNNEL_ASSIGN_OR_RETURN(const File lock, File::LockFolder(folder));
  return WriteFileAtomically(JoinPath(folder, kFileName), record);
}

const std::vector<Feature>& TreeModel::features() const { return state_->features; }

const std::string& TreeModel::label() const { return state_->forest.label; }

const ColumnFormat& TreeModel::label_format() const { return state_->forest.label_format; }

double TreeModel::offset() const { return state_->forest.offset; }

const std::vector<std::string>& TreeModel::classes() const { return state_->forest.classes; }

int64_t TreeModel::logits() const { return state_->forest.logits(); }

int64_t TreeModel::rounds() const { return state_->forest.rounds(); }

StatusOr<Predictions> TreeModel::Predict(const Table& table, int threads) const {
  RUNNEL_RETURN_IF_ERROR(CheckThreads(threads));
  RUNNEL_ASSIGN_OR_RETURN(const FeatureColumns columns,
                          MatchFeatures(table, state_->forest.features, state_->is_used));
  ThreadShare share(threads);
  const int64_t rows = table.rows();
  Predictions predictions;
  RUNNEL_ASSIGN_OR_RETURN(predictions.logits, Tensor::Zeros(DType::kFloat, {rows, logits()}));
  const std::span<float> all_logits = *predictions.logits.mutable_values<float>();
  state_->for_batches.Predict(columns, rows, share, {all_logits.data(), logits(), 1});
  const int64_t count = std::ssize(classes());
  if (count == 0) {
    RUNNEL_ASSIGN_OR_RETURN(predictions.values, Tensor::Zeros(DType::kDouble, {rows}));
    const std::span<double> values = *predictions.values.mutable_values<double>();
    for (int64_t row = 0; row < rows; ++row) {
      values[row] = state_->forest.offset + all_logits[row];
      all_logits[row] = static_cast<float>(values[row]);
    }
    return predictions;
  }

  RUNNEL_ASSIGN_OR_RETURN(predictions.probabilities, Tensor::Zeros(DType::kFloat, {rows, count}));
  RUNNEL_ASSIGN_OR_RETURN(predictions.class_ids, Tensor::Zeros(DType::kInt64, {rows}));
  const std::span<float> probabilities = *predictions.probabilities.mutable_values<float>();
  const std::span<int64_t> ids = *predictions.class_ids.mutable_values<int64_t>();
  share.ParallelFor(rows, 32 * count, [&, width = logits()](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row)
      ids[row] =
          ToProbabilities(all_logits.subspan(row * width, width), &probabilities[row * count]);
  });
  return predictions;
}

template <typename T>
Status TreeModel::State::PredictRow(std::span<const T> row, std::span<T> logits) const {
  if (row.size() != features.size() || std::ssize(logits) != forest.logits()) {
    return InvalidArgument("the model has ", features.size(), " features and ", forest.logits(),
                           " logits, not ", row.size(), " and ", logits.size());
  }
  if constexpr (std::is_same_v<T, float>) {
    if (adapted.empty() && forest.offset == 0) {
      for_rows.Predict(row, logits);
      return OkStatus();
    }
  }
  thread_local std::vector<float> scratch;
  scratch.resize(std::max(scratch.size(), row.size() + logits.size()));
  const std::span seen(scratch.data(), row.size());
  const std::span sums(scratch.data() + row.size(), logits.size());
  std::ranges::copy(row, seen.begin());
  for (const size_t f : adapted) seen[f] = SeenValue(forest.features[f], row[f]);
  for_rows.Predict(seen, sums);
  for (size_t k = 0; k < sums.size(); ++k) logits[k] = static_cast<T>(forest.offset + sums[k]);
  return OkStatus();
}

Status TreeModel::PredictRow(std::span<const float> features, std::span<float> logits) const {
  return state_->PredictRow(features, logits);
}

Status TreeModel::PredictPreciseRow(std::span<const double> features,
                                    std::span<double> logits) const {
  return state_->PredictRow(features, logits);
}

}  // namespace runnel::trees
