#include "runnel/trees/booster.h"

#include <atomic>
#include <map>

#include "runnel/core/base/arithmetic.h"
#include "runnel/core/base/errors.h"
#include "runnel/trees/block_forest.h"
#include "runnel/trees/chance.h"
#include "runnel/trees/fresh_forest.h"
#include "runnel/trees/loss.h"

namespace runnel::trees {
namespace {

// So that a row has at least two units of gradient on average.
constexpr int64_t kMaxRows = 1 << 28;
constexpr const char* kValidationSet = "the validation set";

void Append(Targets& targets, const Targets& more) {
  targets.labels.insert(targets.labels.end(), more.labels.begin(), more.labels.end());
  targets.weights.insert(targets.weights.end(), more.weights.begin(), more.weights.end());
}

}  // namespace

StatusOr<std::unique_ptr<Booster>> Booster::Create(StoredForest forest, Table training,
                                                   const Table& validation,
                                                   const TreeOptions& options) {
  auto booster = std::make_unique<Booster>(std::move(forest), options);
  RUNNEL_RETURN_IF_ERROR(booster->Prepare(std::move(training), validation));
  return booster;
}

Status Booster::ReadAllTargets(const Table& training, const Table& validation) {
  RUNNEL_ASSIGN_OR_RETURN(targets_, ReadTargets(training, forest_, options_.weight));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<double> class_weights,
                          ClassWeightsFor(forest_, targets_, options_));
  RUNNEL_RETURN_IF_ERROR(WeighClasses(targets_, class_weights));
  Temper(targets_.weights, options_.l2);
  if (forest_.loss == Loss::kRanking) {
    training_groups_.emplace(targets_);
    if (training_groups_->groups() == training.rows())
      return InvalidArgument("no two rows have the same '", forest_.group,
                             "', so there is nothing to rank");
    gradients_.resize(stride());
    hessians_.resize(stride());
  }
  if (!validation.columns.empty()) {
    StatusOr<Targets> targets = ReadTargets(validation, forest_, options_.weight);
    RUNNEL_RETURN_IF_ERROR((targets.ok() ? WeighClasses(*targets, class_weights) : targets.status())
                               .WithContext(kValidationSet));
    if (training_groups_) validation_groups_.emplace(*targets);
    Append(targets_, *targets);
  }
  targets_.labels.resize(stride());
  if (!targets_.weights.empty()) targets_.weights.resize(stride());
  return OkStatus();
}

Status Booster::Prepare(Table training, const Table& validation) {
  table_.training_rows = training.rows();
  table_.all_rows = training.rows() + validation.rows();
  if (table_.all_rows > kMaxRows)
    return ResourceExhausted("there are ", table_.all_rows, " rows, and the limit is 2^28");
  RUNNEL_ASSIGN_OR_RETURN(FeatureColumns columns, MatchFeatures(training, forest_.features));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<int> directions, DirectionsOf(forest_, options_));
  RUNNEL_RETURN_IF_ERROR(ReadAllTargets(training, validation));
  FeatureColumns held_out(columns.size());
  if (!validation.columns.empty()) {
    std::vector<bool> may_be_used;
    may_be_used.reserve(columns.size());
    for (const ForestFeature& feature : forest_.features)
      may_be_used.push_back(feature.categories.size() > 1);
    const StatusOr<FeatureColumns> matched =
        MatchFeatures(validation, forest_.features, may_be_used);
    RUNNEL_RETURN_IF_ERROR(matched.status().WithContext(kValidationSet));
    held_out = *matched;
  }

  logits_.resize(forest_.logits() * stride());
  if (forest_.rounds() > 0) {
    const BlockForest so_far(forest_);
    so_far.Predict(columns, training.rows(), threads_, {logits_.data(), 1, stride()});
    so_far.Predict(held_out, validation.rows(), threads_, {&logits_[training.rows()], 1, stride()});
  }
  if (forest_.logits() > 1) normalizers_.resize(stride());
  Bin(training, columns, held_out);
  for (size_t f = 0; f < directions.size(); ++f) table_.features[f].direction = directions[f];
  RUNNEL_RETURN_IF_ERROR(table_.MakePanels(threads_));
  MakeGrowers();
  return OkStatus();
}

// Each column is freed as soon as it has its bins, which keeps the peak at about the table's size.
void Booster::Bin(Table& training, FeatureColumns& columns, const FeatureColumns& validation) {
  std::multimap<int, size_t> readers;
  for (size_t f = 0; f < columns.size(); ++f) readers.emplace(columns[f].place, f);
  table_.features.resize(columns.size());
  threads_.Run(static_cast<int>(training.columns.size()), [&](int index) {
    for (auto [reader, end] = readers.equal_range(index); reader != end; ++reader) {
      const size_t f = reader->second;
      table_.features[f] =
          BinnedFeature::Of(forest_.features[f], columns[f], validation[f], options_.max_bins);
      columns[f] = {};
    }
    training.columns[index] = {};
  });
}

void Booster::MakeGrowers() {
  const int64_t min_leaf_rows = options_.min_leaf_rows > 0
                                    ? options_.min_leaf_rows
                                    : std::clamp<int64_t>(table_.training_rows / 50, 1, 20);
  // Counting doubles the work on histograms. It is needless where each row has the same Hessian,
  // and the default limit need not be exact. But by Poisson's Hessians, rows with small counts
  // would seem too few to be split off.
  const bool hessians_differ = !forest_.classes.empty() || forest_.loss == Loss::kRanking;
  const bool counts_rows = !targets_.weights.empty() || forest_.loss == Loss::kPoisson ||
                           (hessians_differ && options_.min_leaf_rows > 0);
  if (counts_rows) table_.ones.assign(table_.training_rows, 1);
  // With a margin above noise, a ranking stops learning from a column of IDs too soon.
  const double variances_per_nat = forest_.loss == Loss::kRanking ? 1 : 1.5;
  const GrowthSettings settings = {
      options_.depth,
      options_.learning_rate,
      {options_.l1, options_.l2, min_leaf_rows, counts_rows, variances_per_nat},
      options_.row_share,
      options_.column_share};
  // Whole trees need no barriers, if there are enough to keep the threads evenly busy.
  const int threads = threads_.limit();
  const bool shares_classes =
      forest_.logits() % threads == 0 || forest_.logits() > int64_t{2} * threads;
  for (int i = 0; i < (shares_classes ? threads : 1); ++i)
    growers_.push_back(std::make_unique<Grower>(table_, settings, shares_classes ? 1 : threads));
}

void Booster::FitBias() {
  constexpr double kLeastShare = 1e-9;
  const Objective::Kind kind = ObjectiveOf(0).kind;
  std::vector<double> sums(std::max<size_t>(forest_.classes.size(), 1));
  double total = 0;
  QuantileFinder labels;
  for (int64_t row = 0; row < table_.training_rows; ++row) {
    const double weight = targets_.WeightAt(row);
    total += weight;
    if (kind == Objective::kPinball) {
      labels.Add(targets_.labels[row], targets_.WeightAt(row));
    } else if (forest_.classes.empty()) {
      sums[0] += weight * targets_.labels[row];
    } else {
      sums[static_cast<size_t>(targets_.labels[row])] += weight;
    }
  }
  const auto log_mean = [&](int64_t k) { return std::log(std::max(sums[k] / total, kLeastShare)); };
  const auto best_constant = [&](int64_t k) -> double {
    switch (kind) {
      case Objective::kSquaredError:
        return sums[0] / total;
      case Objective::kLogistic:
        return log_mean(1) - log_mean(0);
      case Objective::kPinball:
        return labels.Take(forest_.quantile);
      case Objective::kGiven:
        return 0;
      default:
        return log_mean(k);
    }
  };
  for (int64_t k = 0; k < forest_.logits(); ++k) {
    forest_.bias[k] = static_cast<float>(best_constant(k));
    std::fill_n(&logits_[k * stride()], table_.all_rows, forest_.bias[k]);
  }
}

Objective Booster::ObjectiveOf(int64_t logit) const {
  // For each Loss.
  constexpr Objective::Kind kKinds[] = {Objective::kSquaredError, Objective::kPinball,
                                        Objective::kPinball, Objective::kPoisson,
                                        Objective::kGiven};
  const auto or_null = [](const std::vector<float>& values) {
    return values.empty() ? nullptr : values.data();
  };
  return {.kind = forest_.classes.empty() ? kKinds[static_cast<int>(forest_.loss)]
                  : forest_.logits() == 1 ? Objective::kLogistic
                                          : Objective::kSoftmax,
          .logits = &logits_[logit * stride()],
          .labels = targets_.labels.data(),
          .weights = training_groups_ ? nullptr : or_null(targets_.weights),
          .label = static_cast<float>(logit),
          .normalizers = or_null(normalizers_),
          .quantile = forest_.quantile,
          .gradients = or_null(gradients_),
          .hessians = or_null(hessians_)};
}

Status Booster::AddRound() {
  if (forest_.rounds() == 0) FitBias();
  if (training_groups_)
    training_groups_->Differentiate(logits_.data(), threads_, gradients_.data(), hessians_.data());
  const int64_t count = forest_.logits();
  if (count > 1) {
    threads_.ParallelFor(CeilDiv(table_.training_rows, kSlack), count * kSlack * 16,
                         [&](int64_t begin, int64_t end) {
                           GetTrainingLoops().log_sum_exp(&logits_[begin * kSlack], stride(), count,
                                                          (end - begin) * kSlack,
                                                          &normalizers_[begin * kSlack]);
                         });
  }
  std::vector<StatusOr<ForestTree>> trees(count, ForestTree());
  std::atomic<int64_t> next = 0;
  const auto grow = [&](int grower) {
    for (int64_t k = next++; k < count; k = next++) {
      trees[k] = growers_[grower]->Grow(ObjectiveOf(k), &logits_[k * stride()],
                                        MixSeeds(options_.seed, forest_.trees.size() + k));
    }
  };
  if (growers_.size() == 1) {
    grow(0);
  } else {
    threads_.Run(static_cast<int>(growers_.size()), grow);
  }
  for (const StatusOr<ForestTree>& tree : trees) RUNNEL_RETURN_IF_ERROR(tree.status());
  for (StatusOr<ForestTree>& tree : trees) forest_.trees.push_back(std::move(*tree));
  forest_.validation_losses.push_back(static_cast<float>(
      validation_groups_
          ? 1 - validation_groups_->MeanNdcg(&logits_[table_.training_rows], kPlacesInLoss)
          : MeanLoss(table_.training_rows, table_.all_rows, 1)));
  return OkStatus();
}

// NaN for no rows.
double Booster::MeanLoss(int64_t begin, int64_t end, int64_t step) const {
  double loss = 0;
  double weight = 0;
  for (int64_t row = begin; row < end; row += step) {
    loss +=
        targets_.WeightAt(row) * RowLoss(forest_, &logits_[row], stride(), targets_.labels[row]);
    weight += targets_.WeightAt(row);
  }
  return weight > 0 ? loss / weight : NAN;
}

double Booster::EstimateTrainingLoss() const {
  constexpr int64_t kRows = 2000;
  // A group counts as one, so it takes more rows to have enough of them.
  constexpr int64_t kRankedRows = 10'000;
  if (!training_groups_) return MeanLoss(0, table_.training_rows, table_.training_rows / kRows | 1);
  return 1 - training_groups_->MeanNdcg(logits_.data(), kPlacesInLoss,
                                        table_.training_rows / kRankedRows | 1);
}

void Booster::RecordTrainingLoss() {
  forest_.training_losses.push_back(static_cast<float>(EstimateTrainingLoss()));
}

}  // namespace runnel::trees
