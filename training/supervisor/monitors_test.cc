// Early stopping and reduce-on-plateau, in eager loops and in supervised jobs.

#include <array>
#include <cmath>

#include "runnel/testing/files.h"
#include "runnel/testing/graphs.h"

namespace runnel::training {
namespace {

using test::Holds;

// On these figures, Keras's ReduceLROnPlateau gives these rates. Its EarlyStopping, with a patience
// of 4 and the same margin, stops at the tenth and goes back to the sixth.
constexpr std::array kFigures = {5.0, 4.0,  4.5, 3.95, 4.2, 3.0, 3.5, 3.2,
                                 3.1, 3.05, 3.3, 3.4,  3.5, 3.6, 3.7, 3.8};
constexpr std::array kRates = {1.0,  1.0,  1.0,   0.5,   0.5,   0.5, 0.5, 0.25,
                               0.25, 0.25, 0.125, 0.125, 0.125, 0.1, 0.1, 0.1};
constexpr PlateauOptions kPlateau = {.learning_rate = 1,
                                     .factor = 0.5,
                                     .patience = 2,
                                     .margin = 0.1,
                                     .cooldown = 2,
                                     .min_learning_rate = 0.1};

// As each start of a program would make it. The model gives the number of its last epoch.
struct Loop {
  Loop(std::string logs, bool is_negated)
      : folder(std::move(logs)),
        sign(is_negated ? -1 : 1),
        stopping(
            s, {.higher_is_better = is_negated, .patience = 4, .margin = 0.1, .keep_best = model}) {
    if (!test::FilesIn(folder).empty()) {
      EXPECT_OK(Saver(s).Restore(folder));
    }
  }

  Output Predict() const { return model(s, {{0.0}}); }

  void Epoch(int epoch) const {
    ASSERT_OK(Predict());
    ASSERT_OK(model.variables()[1].Assign(s, {epoch}));
    ASSERT_OK(stopping.Update(sign * kFigures.at(epoch - 1)));
    ASSERT_OK(Saver(s).Save(folder + "/model", epoch));
  }

  const std::string folder;
  const double sign;
  const Scope s = Scope::NewEagerScope();
  const nn::Dense model{s, {.units = 1}};
  const EarlyStopping stopping;
};

TEST(EarlyStopping, FollowsKerasThoughRestartedAtEachEpoch) {
  for (const bool is_negated : {false, true}) {
    const std::string folder = test::NewFolder();
    int epochs = 0;
    while (!Loop(folder, is_negated).stopping.ShouldStop())
      Loop(folder, is_negated).Epoch(++epochs);
    EXPECT_EQ(epochs, 10);
    const Loop last(folder, is_negated);
    EXPECT_EQ(last.stopping.best(), last.sign * 3);
    EXPECT_OK(last.stopping.RestoreBest());
    EXPECT_TRUE(Holds(last.Predict(), {{6}}));
  }
}

TEST(EarlyStopping, RestoresTheBestOfALoopThatEndedOtherwise) {
  const std::string folder = test::NewFolder();
  const Loop first(folder, false);
  for (int epoch = 1; epoch <= 4; ++epoch) first.Epoch(epoch);
  const Loop second(folder, false);
  EXPECT_ERROR(kFailedPrecondition, "call the model once first", second.stopping.RestoreBest());
  EXPECT_TRUE(Holds(second.Predict(), {{4}}));
  ASSERT_OK(second.stopping.RestoreBest());
  EXPECT_TRUE(Holds(second.Predict(), {{2}}));
}

TEST(ReduceOnPlateau, FollowsKerasThoughRestartedAtEachEpoch) {
  const std::string folder = test::NewFolder();
  for (size_t i = 0; i < kFigures.size(); ++i) {
    const Scope s = Scope::NewEagerScope();
    const ReduceOnPlateau plateau(s, kPlateau);
    if (i > 0) {
      ASSERT_OK(Saver(s).Restore(folder));
    }
    ASSERT_OK(plateau.Update(s.AsOutput(kFigures.at(i))));
    EXPECT_TRUE(Holds(plateau.rate().value(), kRates.at(i))) << i;
    ASSERT_OK(Saver(s).Save(folder + "/model"));
  }
}

TEST(Monitors, RefuseWhatIsWrongAndNeverCountNanAsBest) {
  const Scope s = Scope::NewEagerScope();
  const EarlyStopping stopping(s, {.patience = 1});
  EXPECT_ERROR(kInvalidArgument, "must be a scalar", stopping.Update({1, 2}));
  EXPECT_FALSE(stopping.ShouldStop());
  ASSERT_OK(stopping.Update(NAN));
  EXPECT_TRUE(stopping.ShouldStop());
  EXPECT_ERROR(kInvalidArgument, "patience", EarlyStopping(s, {.patience = 0}).Update(1));
  EXPECT_ERROR(kInvalidArgument, "factor", ReduceOnPlateau(s, {.factor = 1}).Update(1));
  EXPECT_ERROR(kInvalidArgument, "not negative",
               ReduceOnPlateau(s, {.learning_rate = -1}).Update(1));
  EXPECT_ERROR(kFailedPrecondition, "EarlyStoppingHook",
               EarlyStopping(Scope::NewRootScope()).Update(1));
}

// Each step adds the learning rate to `w`.
struct PlateauJob {
  StatusOr<Session> Train(const std::string& logdir, const Hooks& hooks) const {
    return Supervisor(s, {.logdir = logdir, .hooks = hooks}).Manage([&](ManagedSession& session) {
      return session.RunUntilStopped({.targets = {train}});
    });
  }

  auto Measure() const {
    return [this](const Session& session) {
      return StatusOr<double>(kFigures.at(*session.Fetch(step)->scalar<int64_t>() - 1));
    };
  }

  const Scope s = Scope::NewRootScope();
  const Variable w{s, "w", 0.0};
  const Variable step = GetOrCreateGlobalStep(s);
  const ReduceOnPlateau plateau{s, kPlateau};
  const Operation train =
      Sgd({.learning_rate = plateau.rate()}).Minimize(s, -w, {.global_step = step});
};

TEST(Hooks, EndWithTheBestWeightsButResumeFromTheLast) {
  const std::string logdir = test::NewFolder();
  // The step to stop at, and `w` in the session and in the last checkpoint.
  for (const auto& [last_step, best, saved] :
       {std::tuple(5, 2.0, 4.5), {8, 5.0, 6.0}, {99, 5.0, 5.0}, {99, 5.0, 5.0}}) {
    const PlateauJob job;
    const Session session = *job.Train(logdir, {EarlyStoppingHook({.measure = job.Measure(),
                                                                   .every_steps = 1,
                                                                   .patience = 4,
                                                                   .margin = 0.1,
                                                                   .keep_best = std::vector{job.w},
                                                                   .plateau = job.plateau}),
                                                StopAtStepHook(last_step)});
    EXPECT_TRUE(Holds(session.Fetch(job.step), std::min(last_step, 10)));
    EXPECT_TRUE(Holds(session.Fetch(job.w), best));
    ASSERT_OK(Saver(job.s).Restore(session, logdir));
    EXPECT_TRUE(Holds(session.Fetch(job.w), saved));
  }
}

TEST(Hooks, ReduceTheRateAcrossRestarts) {
  const std::string logdir = test::NewFolder();
  for (const int last_step : {3, 4, 9, 11, 16}) {
    const PlateauJob job;
    const Session session = *job.Train(
        logdir, {ReduceOnPlateauHook(job.plateau, {.measure = job.Measure(), .every_steps = 1}),
                 StopAtStepHook(last_step)});
    EXPECT_TRUE(Holds(session.Fetch(job.plateau.rate()), kRates.at(last_step - 1)));
  }
}

TEST(Errors, SayWhichCallIsMeant) {
  const PlateauJob job;
  const Output table = ops::HashTableV2(job.s, DType::kInt64, DType::kInt64);
  const Session session = test::NewSession(job.s);
  EXPECT_ERROR(kFailedPrecondition, "RunInit", session.Fetch(job.w));
  EXPECT_ERROR(kFailedPrecondition, "RunInit",
               session.Fetch(ops::LookupTableFindV2(job.s, table, int64_t{1}, int64_t{0})));
  const std::string folder = test::NewFolder();
  const Saver saver(job.s);
  EXPECT_ERROR(kNotFound, "no checkpoint", saver.Restore(session, folder));
  ASSERT_OK(session.RunInit());
  EXPECT_ERROR(kInvalidArgument, "is a checkpoint, not a folder",
               saver.RestoreLatest(session, *saver.Save(session, folder + "/model")));
}

}  // namespace
}  // namespace runnel::training
