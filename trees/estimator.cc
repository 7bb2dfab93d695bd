// Boosting as a supervised job. The trainer lives in a hook, and the graph only holds what
// checkpoints need: the global step, and the model as a string.

#include "runnel/trees/estimator.h"

#include <absl/strings/str_join.h>

#include "runnel/cc/ops/array_ops.h"
#include "runnel/core/base/errors.h"
#include "runnel/training/supervisor/global_step.h"
#include "runnel/trees/booster.h"
#include "runnel/trees/fresh_forest.h"
#include "runnel/trees/loss.h"
#include "runnel/trees/origin.h"

namespace runnel::trees {
namespace {

using training::ManagedSession;

struct StoredState {
  const Scope scope = Scope::NewRootScope();
  const Variable step = training::GetOrCreateGlobalStep(scope);
  const Variable forest{scope, "boosted_trees", ""};
};

RoundReport ReportOf(const StoredForest& forest, int64_t round) {
  return {round, forest.training_losses[round - 1], forest.validation_losses[round - 1]};
}

class Boosting : public training::Hook {
 public:
  Boosting(const StoredState& state, StoredForest fresh, Table table, const Table& validation,
           const TreeOptions& options, const TreeTrainOptions& extras)
      : state_(state),
        fresh_(std::move(fresh)),
        table_(std::move(table)),
        validation_(validation),
        options_(options),
        extras_(extras) {}

  Status Begin(const Scope& scope) override {
    bytes_ = ops::Placeholder(scope, DType::kString, {.shape = Shape()});
    store_ = state_.forest.Assign(scope, bytes_);
    return OkStatus();
  }

  Status AfterCreateSession(ManagedSession& session) override {
    if (session.step() > 0) RUNNEL_RETURN_IF_ERROR(Resume(session));
    fresh_.keeps_best_round = options_.patience > 0;
    RUNNEL_ASSIGN_OR_RETURN(
        booster_, Booster::Create(std::move(fresh_), std::move(table_), validation_, options_));
    StopIfDone(session);
    return OkStatus();
  }

  Status BeforeRun(ManagedSession& /*session*/, training::RunExtras& /*extras*/) override {
    RUNNEL_RETURN_IF_ERROR(booster_->AddRound());
    if (is_watched()) booster_->RecordTrainingLoss();
    return OkStatus();
  }

  Status AfterRun(ManagedSession& session, std::span<const Tensor> /*fetched*/) override {
    StopIfDone(session);
    if (!is_watched()) return OkStatus();
    const RoundReport report = ReportOf(booster_->forest(), booster_->forest().rounds());
    if (extras_.after_round) extras_.after_round(report);
    RUNNEL_RETURN_IF_ERROR(
        session.summary_writer().Scalar("loss", report.training_loss, report.round));
    if (std::isnan(report.validation_loss)) return OkStatus();
    return session.summary_writer().Scalar("validation_loss", report.validation_loss, report.round);
  }

  Status BeforeSave(ManagedSession& session) override {
    RUNNEL_ASSIGN_OR_RETURN(const std::string bytes, SerializeForest(booster_->forest()));
    return session.raw().RunTarget(store_, {{bytes_, bytes}});
  }

  // A checkpoint may have more rounds than are wanted now. It keeps them.
  StoredForest TakeForest() {
    StoredForest forest = booster_->TakeForest();
    forest.KeepRounds(std::min(forest.rounds(), options_.rounds));
    return forest;
  }

 private:
  bool is_watched() const { return extras_.after_round || !options_.model_dir.empty(); }

  Status Resume(const ManagedSession& session) {
    RUNNEL_ASSIGN_OR_RETURN(const Tensor bytes, session.raw().Fetch(state_.forest));
    RUNNEL_ASSIGN_OR_RETURN(StoredForest stored, ParseForest(bytes.values<std::string>()->front()));
    const bool is_alike = stored.label == fresh_.label && stored.classes == fresh_.classes &&
                          std::ranges::equal(stored.features, fresh_.features, {},
                                             &ForestFeature::name, &ForestFeature::name);
    if (!is_alike) {
      return FailedPrecondition("the trees in ", options_.model_dir,
                                " have another label, other classes or other features than the "
                                "table; choose another folder");
    }
    if (const auto differences = Differences(stored.origin, fresh_.origin); !differences.empty()) {
      return FailedPrecondition("the trees in ", options_.model_dir, " were trained with ",
                                absl::StrJoin(differences, ", and "),
                                "; only the same job resumes, so choose another folder");
    }
    stored.origin = std::move(fresh_.origin);
    fresh_ = std::move(stored);
    fresh_.training_losses.resize(fresh_.rounds(), NAN);
    const int64_t rounds = std::min(fresh_.rounds(), options_.rounds);
    if (extras_.after_resume) extras_.after_resume(rounds);
    for (int64_t round = 1; round <= rounds && extras_.for_earlier_round; ++round)
      extras_.for_earlier_round(ReportOf(fresh_, round));
    return OkStatus();
  }

  void StopIfDone(ManagedSession& session) const {
    if (IsDone(booster_->forest().validation_losses, options_.rounds, options_.patience))
      session.RequestStop();
  }

  const StoredState& state_;
  // These two go to the booster.
  StoredForest fresh_;
  Table table_;
  const Table& validation_;
  const TreeOptions& options_;
  const TreeTrainOptions& extras_;
  Output bytes_;
  Operation store_;
  std::unique_ptr<Booster> booster_;
};

}  // namespace

StatusOr<TreeModel> BoostedTrees::Train(Table table, const TreeTrainOptions& options) const {
  RUNNEL_RETURN_IF_ERROR(CheckOptions(options_, classifies_, !options.validation.columns.empty()));
  if (std::optional<Table> rest = WithoutEmptyRows(table)) table = std::move(*rest);
  const std::optional<Table> rest = WithoutEmptyRows(options.validation);
  const Table& validation = rest ? *rest : options.validation;
  RUNNEL_ASSIGN_OR_RETURN(StoredForest fresh, NewForest(table, options_, classifies_));
  if (!options_.model_dir.empty()) fresh.origin = OriginOf(table, validation, options_);
  const StoredState state;
  const Operation count = state.step.AssignAdd(state.scope, int64_t{1});
  const auto boosting = std::make_shared<Boosting>(state, std::move(fresh), std::move(table),
                                                   validation, options_, options);
  training::Hooks hooks = {boosting};
  hooks.insert(hooks.end(), options.hooks.begin(), options.hooks.end());
  training::Supervisor supervisor(state.scope, {.logdir = options_.model_dir,
                                                .hooks = hooks,
                                                .save_every = options_.save_every,
                                                .stop_on_signals = options_.stop_on_signals,
                                                .session = {.threads = 1, .use_plugins = false}});
  const auto boost = [&](ManagedSession& session) {
    return session.RunUntilStopped({.targets = {count}});
  };
  RUNNEL_RETURN_IF_ERROR(supervisor.Manage(boost).status());
  return TreeModel(boosting->TakeForest());
}

StatusOr<TreeModel> BoostedTrees::Restore(training::Evaluation& source) const {
  if (options_.model_dir.empty())
    return FailedPrecondition("without a model_dir, use the model that Train returns");
  const StoredState state;
  const training::Saver saver(state.scope);
  RUNNEL_ASSIGN_OR_RETURN(const Session session,
                          Session::Create(state.scope, {.use_plugins = false}));
  RUNNEL_ASSIGN_OR_RETURN(source.checkpoint, saver.RestoreLatest(session, options_.model_dir));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor bytes, session.Fetch(state.forest));
  StatusOr<StoredForest> forest = ParseForest(bytes.values<std::string>()->front());
  if (!forest.ok()) return forest.status().WithContext(source.checkpoint);
  source.step = forest->rounds();
  return TreeModel(std::move(*forest));
}

StatusOr<TreeModel> BoostedTrees::LatestModel() const {
  training::Evaluation source;
  return Restore(source);
}

StatusOr<training::Evaluation> BoostedTrees::Evaluate(const Table& table) const {
  training::Evaluation evaluation;
  RUNNEL_ASSIGN_OR_RETURN(const TreeModel model, Restore(evaluation));
  RUNNEL_ASSIGN_OR_RETURN(evaluation.metrics,
                          model.Evaluate(table, options_.weight, options_.threads));
  return evaluation;
}

StatusOr<Predictions> BoostedTrees::Predict(const Table& table) const {
  RUNNEL_ASSIGN_OR_RETURN(const TreeModel model, LatestModel());
  return model.Predict(table, options_.threads);
}

Status BoostedTrees::Export(const std::string& folder) const {
  RUNNEL_ASSIGN_OR_RETURN(const TreeModel model, LatestModel());
  return model.Export(folder);
}

}  // namespace runnel::trees
