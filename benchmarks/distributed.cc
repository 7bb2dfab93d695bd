// Times distributed training of the CNN, with one thread for each process:
//
//   tools/mpirun -n 2 bazel-bin/benchmarks/distributed
//
// The things that are compared take turns, and each figure is a median over the rounds.

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <thread>

#include "runnel/benchmarks/workloads.h"
#include "runnel/runnel.h"

namespace runnel::benchmarks {
namespace {

constexpr int kRounds = 21;

// A barrier that leaves the CPU alone.
void Rest() {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int is_done = 0; is_done == 0; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE))
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// The milliseconds that one call of each takes on the slower rank.
std::vector<double> TimeInTurns(int calls, const std::vector<std::function<void()>>& works) {
  std::vector<std::vector<double>> times(works.size());
  for (int round = 0; round < kRounds; ++round) {
    for (size_t i = 0; i < works.size(); ++i) {
      MPI_Barrier(MPI_COMM_WORLD);
      works[i]();
      const double start = MPI_Wtime();
      for (int call = 0; call < calls; ++call) works[i]();
      double& time = times[i].emplace_back((MPI_Wtime() - start) * 1e3 / calls);
      Rest();
      MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& each : times) {
    std::ranges::sort(each);
    medians.push_back(each[kRounds / 2]);
  }
  return medians;
}

// Failures throw.
std::function<void()> Running(const Scope& s, const RunRequest& request,
                              const std::string& target = "") {
  const Session session = *Session::Create(s, {.target = target, .threads = 1});
  session.Run({.initialize = true}).value();
  return [=] { session.Run(request).value(); };
}

// It needs the gradients, and does nothing with them.
class Idle final : public training::Optimizer {
 public:
  Idle() : Optimizer(0) {}

 private:
  Operation Update(const Scope& s, const GradientAndVariable& step, const Output&) override {
    return ops::NoOp(s.WithControlDependencies({step.gradient.operation()}));
  }
};

void TimeScaling(const training::World& world) {
  const Scope s = Scope::NewRootScope();
  const Workload cnn = BuildWorkload(s, "cnn");
  const Operation shared_step =
      training::DataParallel(world, training::Adam()).Minimize(s, cnn.loss);
  const auto apart = Running(s, {.feeds = cnn.feeds, .targets = {cnn.step}});
  const auto alone = [&] {
    if (world.rank() == 0) apart();
  };
  const auto ms =
      TimeInTurns(10, {alone, apart, Running(s, {.feeds = cnn.feeds, .targets = {shared_step}})});
  if (world.rank() > 0) return;
  std::printf(
      "a step of 128 images: one rank %.2f ms; two that do not talk %.2f ms, throughput "
      "%.2f; two that average %.2f ms, throughput %.2f\n",
      ms[0], ms[1], 2 * ms[0] / ms[1], ms[2], 2 * ms[0] / ms[2]);
}

void TimeAllReduce(const training::World& world, const std::string& workload) {
  const Scope s = Scope::NewRootScope();
  BuildWorkload(s, workload);
  std::vector<GradientAndVariable> gradients;
  int count = 0;
  for (const Variable& variable : TrainableVariables(s)) {
    gradients.push_back({variable.Read(s), variable});
    count += static_cast<int>(variable.shape().num_elements());
  }
  const Operation average = training::DataParallel(world, Idle()).Apply(s, gradients);
  const std::vector<float> own(count, 1);
  std::vector<float> sums(count);
  const auto bare = [&] {
    MPI_Allreduce(own.data(), sums.data(), count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  };
  const auto ms = TimeInTurns(100, {bare, Running(s, {.targets = {average}})});
  if (world.rank() > 0) return;
  std::printf(
      "%s, %zu gradients of %d bytes: MPI_Allreduce %.3f ms, DataParallel %.3f ms, ratio %.2f\n",
      workload.c_str(), gradients.size(), 4 * count, ms[0], ms[1], ms[1] / ms[0]);
}

// Rank 1 holds the variables, and rank 0 is the worker.
void TimeParameterServer(const training::World& world) {
  constexpr int kCalls = 10;
  const Server ps = *Server::Start({{{{"ps", {"127.0.0.1:0"}}}, "ps"}});
  int port = std::stoi(ps.target().substr(ps.target().rfind(':') + 1));
  MPI_Bcast(&port, 1, MPI_INT, 1, MPI_COMM_WORLD);
  const ClusterSpec cluster = {{"ps", {"127.0.0.1:" + std::to_string(port)}},
                               {"worker", {"127.0.0.1:0"}}};
  const Server worker = *Server::Start({{cluster, "worker"}});
  const Scope s = SpreadVariables(Scope::NewRootScope(), cluster);
  const Workload cnn = BuildWorkload(s, "cnn");
  const RunRequest step = {.feeds = cnn.feeds, .targets = {cnn.step}};
  std::vector<std::function<void()>> works(2, [] {});
  if (world.rank() == 0) works = {Running(s, step), Running(s, step, worker.target())};
  Rest();
  const int64_t before = ps.bytes_received() + ps.bytes_sent();
  const auto ms = TimeInTurns(kCalls, works);
  if (world.rank() == 0) return;
  std::printf("a step with a parameter server: %.2f ms, against %.2f ms without; %ld bytes\n",
              ms[1], ms[0],
              (ps.bytes_received() + ps.bytes_sent() - before) / kRounds / (kCalls + 1));
}

}  // namespace
}  // namespace runnel::benchmarks

int main() try {
  const runnel::training::World world = *runnel::training::World::Join();
  if (world.size() != 2) throw std::invalid_argument("run it with mpirun -n 2");
  runnel::benchmarks::TimeScaling(world);
  for (const char* workload : {"cnn", "resnet20", "transformer"})
    runnel::benchmarks::TimeAllReduce(world, workload);
  runnel::benchmarks::TimeParameterServer(world);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
