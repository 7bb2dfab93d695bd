#include "runnel/training/supervisor/estimator.h"

#include <chrono>
#include <thread>

#include "runnel/cc/models/export.h"
#include "runnel/cc/ops/array_ops.h"
#include "runnel/cc/variables/initialization.h"
#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"
#include "runnel/core/framework/shape_math.h"
#include "runnel/training/supervisor/global_step.h"
#include "runnel/training/supervisor/number.h"

namespace runnel::training {
namespace {

// The model's graph in one mode.
struct BuiltModel {
  static StatusOr<BuiltModel> Of(const ModelFunction& model, const EstimatorOptions& options,
                                 const std::vector<InputSpec>& inputs, Mode mode) {
    if (options.model_dir.empty()) return InvalidArgument("an Estimator needs a model_dir");
    BuiltModel built = {Scope::NewRootScope({.seed = options.seed})};
    const Scope& s = built.scope;
    built.global_step = GetOrCreateGlobalStep(s);
    for (const InputSpec& input : inputs) {
      const Scope named = s.WithName(input.name.empty() ? "input" : input.name);
      built.batch.push_back(ops::Placeholder(named, input.dtype, {.shape = input.shape}));
    }
    RUNNEL_ASSIGN_OR_RETURN(built.spec, CatchExceptions([&]() -> StatusOr<ModelSpec> {
                              return model(s, built.batch, mode);
                            }));
    RUNNEL_RETURN_IF_ERROR(s.status());
    const char* const lacking = mode == Mode::kPredict
                                    ? (built.spec.predictions.empty() ? "predictions" : nullptr)
                                : built.spec.loss.empty()                          ? "loss"
                                : mode == Mode::kTrain && built.spec.train.empty() ? "train op"
                                                                                   : nullptr;
    if (lacking != nullptr) return InvalidArgument("the model function gave no ", lacking);
    return built;
  }

  // Tables and local variables are initialized by the first run.
  StatusOr<Session> Restore(const EstimatorOptions& options, std::string& checkpoint) const {
    const Saver saver(scope);
    SessionOptions session_options = options.session;
    session_options.target.clear();
    session_options.auto_initialize = true;
    RUNNEL_ASSIGN_OR_RETURN(Session session, Session::Create(scope, session_options));
    RUNNEL_ASSIGN_OR_RETURN(checkpoint, saver.RestoreLatest(session, options.model_dir));
    return session;
  }

  StatusOr<std::vector<Tensor>> Run(const Session& session, const data::Item& item,
                                    const std::vector<ValueRef>& fetches) const {
    if (item.size() != batch.size())
      return InvalidArgument("a batch has ", item.size(), " components, but the first had ",
                             batch.size());
    RunRequest request = {.fetches = fetches};
    for (size_t i = 0; i < item.size(); ++i) request.feeds.push_back({batch[i], item[i]});
    return session.Run(request);
  }

  Scope scope;
  Variable global_step = {};
  std::vector<Output> batch = {};
  ModelSpec spec = {};
};

// The input, opened at its first batch.
struct Batches {
  static StatusOr<Batches> Of(const InputFunction& input) {
    const data::Dataset dataset = input();
    RUNNEL_ASSIGN_OR_RETURN(data::Iterator iterator, dataset.Iterate());
    data::Item first;
    RUNNEL_ASSIGN_OR_RETURN(const bool found, iterator.Next(first));
    if (!found || first.empty()) return InvalidArgument("the input is empty");
    return Batches{dataset, std::move(iterator), std::move(first)};
  }

  std::vector<InputSpec> Specs(std::vector<InputSpec> declared) const {
    declared.resize(std::min(declared.size(), current.size()));
    for (const Tensor& component : std::span(current).subspan(declared.size())) {
      const Shape& shape = component.shape();
      declared.push_back(
          {"", component.dtype(), shape.rank() > 0 ? WithDim(shape, 0, kUnknownDim) : shape});
    }
    return declared;
  }

  Status ForEach(const std::function<Status(const data::Item&)>& visit) {
    for (bool found = true; found;) {
      RUNNEL_RETURN_IF_ERROR(visit(current));
      RUNNEL_ASSIGN_OR_RETURN(found, iterator.Next(current));
    }
    return OkStatus();
  }

  data::Dataset dataset;
  data::Iterator iterator;
  data::Item current;
};

// The mean of the loss and of each metric, over all rows.
StatusOr<std::map<std::string, double>> Measure(const BuiltModel& model, const Session& session,
                                                Batches& batches) {
  if (model.spec.metrics.contains("loss"))
    return InvalidArgument("a metric must not be called 'loss'");
  std::vector<ValueRef> fetches = {model.spec.loss};
  for (const auto& [name, score] : model.spec.metrics)
    fetches.insert(fetches.end(), {score.total, score.count});
  std::vector<double> sums(fetches.size());
  double all_rows = 0;
  RUNNEL_RETURN_IF_ERROR(batches.ForEach([&](const data::Item& item) {
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> values, model.Run(session, item, fetches));
    const auto rows = static_cast<double>(item[0].shape().rank() > 0 ? item[0].shape().dim(0) : 1);
    all_rows += rows;
    for (size_t i = 0; i < values.size() && rows > 0; ++i) {
      RUNNEL_ASSIGN_OR_RETURN(const double value, NumberIn(values[i]));
      sums[i] += i == 0 ? value * rows : value;
    }
    return OkStatus();
  }));
  const auto mean = [](double total, double count) { return count == 0 ? 0 : total / count; };
  std::map<std::string, double> means = {{"loss", mean(sums[0], all_rows)}};
  for (size_t i = 1; const auto& [name, score] : model.spec.metrics) {
    means[name] = mean(sums[i], sums[i + 1]);
    i += 2;
  }
  return means;
}

}  // namespace

StatusOr<int64_t> Estimator::Train(const InputFunction& input, const TrainOptions& options) const {
  std::vector<InputSpec> specs;
  // The look at the first batch ends here, and its buffers and threads with it.
  RUNNEL_ASSIGN_OR_RETURN(const data::Dataset dataset, [&]() -> StatusOr<data::Dataset> {
    RUNNEL_ASSIGN_OR_RETURN(const Batches batches, Batches::Of(input));
    specs = batches.Specs(options_.inputs);
    return batches.dataset;
  }());
  RUNNEL_ASSIGN_OR_RETURN(BuiltModel model, BuiltModel::Of(model_, options_, specs, Mode::kTrain));
  ModelSpec& spec = model.spec;
  Hooks hooks = {FeedHook(dataset, model.batch), NanGuardHook(spec.loss),
                 StopAtStepHook(options.max_steps)};
  hooks.insert(hooks.end(), spec.hooks.begin(), spec.hooks.end());
  hooks.insert(hooks.end(), options.hooks.begin(), options.hooks.end());
  spec.summaries.push_back(ScalarSummary("loss", spec.loss));
  Supervisor supervisor(model.scope, {.logdir = options_.model_dir,
                                      .hooks = hooks,
                                      .saver = {.max_to_keep = options_.max_to_keep},
                                      .save_every = options_.save_every,
                                      .summaries = spec.summaries,
                                      .summary_every_steps = options_.summary_every_steps,
                                      .stop_on_signals = options_.stop_on_signals,
                                      .init_fn = spec.init_fn,
                                      .session = options_.session});
  int64_t step = 0;
  const auto train = [&](ManagedSession& session) {
    for (step = session.step(); !session.ShouldStop(); step = session.step()) {
      RUNNEL_RETURN_IF_ERROR(session.Run({.targets = {spec.train}}).status());
      if (session.step() == step)
        return InvalidArgument("the train op must add to the global step; give that to Minimize");
    }
    return OkStatus();
  };
  RUNNEL_RETURN_IF_ERROR(supervisor.Manage(train, options_.session.target).status());
  return step;
}

StatusOr<Evaluation> Estimator::Evaluate(const InputFunction& input,
                                         const std::string& name) const {
  if (name.empty() || name.starts_with('.') || name != BaseName(name))
    return InvalidArgument("an evaluation's name must be that of a subfolder, not '", name, "'");
  RUNNEL_ASSIGN_OR_RETURN(Batches batches, Batches::Of(input));
  RUNNEL_ASSIGN_OR_RETURN(
      const BuiltModel model,
      BuiltModel::Of(model_, options_, batches.Specs(options_.inputs), Mode::kEvaluate));
  Evaluation evaluation;
  RUNNEL_ASSIGN_OR_RETURN(const Session session, model.Restore(options_, evaluation.checkpoint));
  RUNNEL_ASSIGN_OR_RETURN(const Tensor step, session.Fetch(model.global_step));
  evaluation.step = *step.scalar<int64_t>();
  RUNNEL_ASSIGN_OR_RETURN(evaluation.metrics, Measure(model, session, batches));
  RUNNEL_ASSIGN_OR_RETURN(
      const SummaryWriter writer,
      SummaryWriter::Create(JoinPath(options_.model_dir, name), evaluation.step));
  for (const auto& [tag, value] : evaluation.metrics)
    RUNNEL_RETURN_IF_ERROR(writer.Scalar(tag, value, evaluation.step));
  return evaluation;
}

Status Estimator::EvaluateEachCheckpoint(const InputFunction& input,
                                         const std::function<bool(const Evaluation&)>& report,
                                         const WatchOptions& options) const {
  using Clock = std::chrono::steady_clock;
  // Any trouble with the folder is for Evaluate to explain.
  const auto latest = [&] {
    const StatusOr<std::string> path = LatestCheckpoint(options_.model_dir);
    if (path.ok()) return *path;
    return path.status().code() == StatusCode::kNotFound ? std::string() : path.status().ToString();
  };
  std::string seen;
  int64_t reported_step = -1;
  for (Clock::time_point last_news = Clock::now();;) {
    if (const std::string now = latest(); now != seen && !now.empty()) {
      seen = now;
      const StatusOr<Evaluation> evaluation = Evaluate(input, options.name);
      // The trainer may have deleted it, after saving a later one.
      if (evaluation.status().code() == StatusCode::kDataLoss && latest() != seen) continue;
      RUNNEL_RETURN_IF_ERROR(evaluation.status());
      if (std::exchange(reported_step, evaluation->step) != evaluation->step &&
          !report(*evaluation))
        return OkStatus();
      last_news = Clock::now();
      continue;
    }
    const double left = options.max_wait.seconds() - Duration(Clock::now() - last_news).seconds();
    if (!(left > 0))
      return DeadlineExceeded("no new checkpoint came to ", options_.model_dir, " in ",
                              options.max_wait.seconds(), " s");
    std::this_thread::sleep_for(
        std::chrono::duration<double>(std::min({86400.0, left, options.look_every.seconds()})));
  }
}

Status Estimator::Predict(const InputFunction& input,
                          const std::function<Status(const Predictions&)>& consume) const {
  RUNNEL_ASSIGN_OR_RETURN(Batches batches, Batches::Of(input));
  RUNNEL_ASSIGN_OR_RETURN(
      const BuiltModel model,
      BuiltModel::Of(model_, options_, batches.Specs(options_.inputs), Mode::kPredict));
  std::string checkpoint;
  RUNNEL_ASSIGN_OR_RETURN(const Session session, model.Restore(options_, checkpoint));
  std::vector<ValueRef> fetches;
  fetches.reserve(model.spec.predictions.size());
  for (const auto& [name, value] : model.spec.predictions) fetches.emplace_back(value);
  return batches.ForEach([&](const data::Item& item) {
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> values, model.Run(session, item, fetches));
    Predictions predictions;
    for (size_t i = 0; const auto& [name, value] : model.spec.predictions)
      predictions[name] = values[i++];
    return consume(predictions);
  });
}

Status Estimator::Export(const std::vector<InputSpec>& inputs, const std::string& folder) const {
  RUNNEL_ASSIGN_OR_RETURN(const BuiltModel model,
                          BuiltModel::Of(model_, options_, inputs, Mode::kPredict));
  Signature signature = {.outputs = model.spec.predictions};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].name.empty() || !signature.inputs.emplace(inputs[i].name, model.batch[i]).second)
      return InvalidArgument("each input to export needs a name of its own");
  }
  const Operation tables =
      internal::GroupInitializers(model.scope, internal::InitializerSet::kLocal);
  std::string checkpoint;
  RUNNEL_ASSIGN_OR_RETURN(const Session session, model.Restore(options_, checkpoint));
  return ExportSavedModel(session, {{kDefaultSignature, signature}}, folder,
                          {.initializer = tables});
}

}  // namespace runnel::training
