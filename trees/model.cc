// Storing a model, and predicting with it.

#include "runnel/trees/model.h"

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/io/tfrecord/records.h"
#include "runnel/trees/import/import.h"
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
  forest.training_losses.clear();
  if (forest.keeps_best_round) forest.KeepRounds(BestRound(forest.validation_losses));
  return forest;
}

StatusOr<StoredForest> ReadOwnFile(const std::string& path) {
  RUNNEL_ASSIGN_OR_RETURN(RecordReader reader, RecordReader::Open(path));
  RUNNEL_ASSIGN_OR_RETURN(const std::optional<std::string_view> record, reader.Next());
  StatusOr<StoredForest> forest = record ? ParseForest(*record) : DataLoss("it is empty");
  if (!forest.ok()) return forest.status().WithContext(path);
  return forest;
}

StatusOr<StoredForest> ReadForest(const std::string& path) {
  if (!PathExists(path)) return NotFound("there is no model of trees at ", path);
  if (IsFolder(path)) {
    const std::string file = JoinPath(path, kFileName);
    if (PathExists(file)) return ReadOwnFile(file);
    return NotFound("there is no model of trees in ", path, ", which has no ", kFileName);
  }
  if (BaseName(path) == kFileName) return ReadOwnFile(path);
  RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxImportedBytes));
  StatusOr<StoredForest> forest = ImportForest(bytes);
  if (!forest.ok()) return forest.status().WithContext(path);
  return forest;
}

double Linked(Link link, double logit) {
  if (link == Link::kIdentity) return logit;
  return link == Link::kExp ? std::exp(logit) : 1 / (1 + std::exp(-logit));
}

// Returns the first of the likeliest.
int64_t ToProbabilities(Link link, std::span<const float> logits, float* probabilities) {
  if (logits.size() == 1) {
    const float odds = std::exp(-std::abs(logits[0]));
    const int64_t likelier = logits[0] > 0 ? 1 : 0;
    probabilities[likelier] = 1 / (1 + odds);
    probabilities[1 - likelier] = odds / (1 + odds);
    return likelier;
  }
  const auto greatest = std::ranges::max_element(logits);
  if (link != Link::kIdentity) {
    for (size_t k = 0; k < logits.size(); ++k)
      probabilities[k] = static_cast<float>(Linked(link, logits[k]));
    return greatest - logits.begin();
  }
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
    const bool takes_text = feature.is_categorical && feature.codes.empty();
    features.push_back({feature.name, takes_text,
                        takes_text ? feature.categories : std::vector<std::string>(), 0,
                        feature.format, !feature.cuts.empty(), inputs[f], feature.is_unnamed});
    if (IsAdapted(feature)) adapted.push_back(f);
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

StatusOr<TreeModel> TreeModel::Load(const std::string& path) {
  return CatchExceptions([&]() -> StatusOr<TreeModel> {
    RUNNEL_ASSIGN_OR_RETURN(StoredForest forest, ReadForest(path));
    return TreeModel(std::move(forest));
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

Link TreeModel::link() const { return state_->forest.OutputLink(); }

Loss TreeModel::loss() const { return state_->forest.loss; }

double TreeModel::quantile() const { return state_->forest.quantile; }

const std::string& TreeModel::group() const { return state_->forest.group; }

const std::vector<std::string>& TreeModel::classes() const { return state_->forest.classes; }

int64_t TreeModel::logits() const { return state_->forest.logits(); }

int64_t TreeModel::rounds() const { return state_->forest.rounds(); }

StatusOr<Predictions> TreeModel::Predict(const Table& table, int threads) const {
  RUNNEL_RETURN_IF_ERROR(CheckThreads(threads));
  RUNNEL_ASSIGN_OR_RETURN(const FeatureColumns columns,
                          MatchFeatures(table, state_->forest.features, state_->is_used, threads));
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
      const double logit = state_->forest.offset + all_logits[row];
      values[row] = Linked(link(), logit);
      all_logits[row] = static_cast<float>(logit);
    }
    return predictions;
  }

  RUNNEL_ASSIGN_OR_RETURN(predictions.probabilities, Tensor::Zeros(DType::kFloat, {rows, count}));
  RUNNEL_ASSIGN_OR_RETURN(predictions.class_ids, Tensor::Zeros(DType::kInt64, {rows}));
  const std::span<float> probabilities = *predictions.probabilities.mutable_values<float>();
  const std::span<int64_t> ids = *predictions.class_ids.mutable_values<int64_t>();
  share.ParallelFor(rows, 32 * count, [&, width = logits()](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row)
      ids[row] = ToProbabilities(link(), all_logits.subspan(row * width, width),
                                 &probabilities[row * count]);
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
