// Times the steps of a training workload.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <map>

#include <CLI/CLI.hpp>

#include "runnel/benchmarks/workloads.h"

namespace runnel::benchmarks {
namespace {

struct Flags {
  std::string workload;
  SessionOptions session;
  double seconds = 3;
  bool json = false;
  bool profile = false;
};

double PeakMegabytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  return status >> word ? std::stod(word) / 1024 : 0;
}

// Steps of the same ops and shapes are counted together.
void PrintProfile(const std::vector<StepProfile>& steps) {
  std::map<std::string, std::array<double, 3>> totals;
  for (const StepProfile& step : steps) {
    std::string name = step.kernel.op;
    for (const std::string& op : step.fused_ops) name += " " + op;
    for (const Shape& shape : step.shapes) name += " " + shape.ToString();
    auto& [seconds, flops, calls] = totals[name];
    seconds += step.own_seconds;
    flops += step.flops;
    ++calls;
  }
  std::multimap<double, std::string, std::greater<>> by_time;
  for (const auto& [name, total] : totals) by_time.emplace(total[0], name);
  std::fprintf(stderr, "      ms GFLOP/s calls\n");
  for (const auto& [seconds, name] : by_time)
    std::fprintf(stderr, "%8.3f %7.1f %5.0f %s\n", 1e3 * seconds, totals[name][1] / seconds / 1e9,
                 totals[name][2], name.c_str());
}

Status Train(const Flags& flags) {
  constexpr size_t kFewestSteps = 5;
  const Scope scope = Scope::NewRootScope();
  const Workload workload = BuildWorkload(scope, flags.workload);
  RUNNEL_ASSIGN_OR_RETURN(const Session session, Session::Create(scope, flags.session));
  RUNNEL_RETURN_IF_ERROR(session.RunInit());
  RunRequest request = {
      .feeds = workload.feeds, .fetches = {workload.loss}, .targets = {workload.step}};
  std::vector<double> times;
  std::vector<float> losses;
  for (double total = 0; times.size() < kFewestSteps || total < 1e3 * flags.seconds;) {
    const auto start = std::chrono::steady_clock::now();
    RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensor> results, session.Run(request));
    times.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
            .count());
    losses.push_back(*results[0].scalar<float>());
    if (times.size() > 1) total += times.back();
  }
  std::sort(times.begin() + 1, times.end());
  std::printf(
      flags.json
          ? R"({"first_step_ms": %.3f, "median_ms": %.4f, "steps": %zu, "first_loss": %.9g, "last_loss": %.9g, "peak_rss_mb": %.1f})"
            "\n"
          : "first step %.3f ms, median %.4f ms over %zu steps, loss from %.9g to %.9g, peak "
            "memory %.1f MB\n",
      times[0], times[(times.size() + 1) / 2], times.size(), losses.front(), losses.back(),
      PeakMegabytes());
  if (!flags.profile) return OkStatus();
  std::vector<StepProfile> steps;
  request.profile = &steps;
  RUNNEL_RETURN_IF_ERROR(session.Run(request).status());
  PrintProfile(steps);
  return OkStatus();
}

int Main(int argc, char** argv) try {
  Flags flags;
  CompilerOptions& compiler = flags.session.compiler;
  const std::map<std::string, Precision> precisions = {
      {"f32", Precision::kF32}, {"bf16x3", Precision::kBf16x3}, {"bf16", Precision::kBf16}};
  CLI::App app("Times the steps of a training workload.");
  app.add_option("--workload", flags.workload, "mlp, cnn, resnet20 or transformer")->required();
  app.add_option("--threads", flags.session.threads, "The most threads to use; 0 uses every CPU");
  app.add_option("--kernels", compiler.kernels, "Whose kernels run: auto, builtin or onednn");
  app.add_option("--precision", compiler.precision, "f32, bf16x3 or bf16")
      ->transform(CLI::CheckedTransformer(precisions).description(""));
  app.add_flag("--emulate-precision", compiler.emulate_precision,
               "Gives that precision's results on any CPU");
  app.add_option("--disable-pass", compiler.disabled_passes, "Leaves out passes of the compiler")
      ->delimiter(',');
  app.add_option("--seconds", flags.seconds,
                 "How long to go on after the first step; there are at least five");
  app.add_flag("--json", flags.json, "Prints one JSON value");
  app.add_flag("--profile", flags.profile, "Shows the parts of one more step, on standard error");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const Status status = Train(flags);
  if (!status.ok()) std::fprintf(stderr, "error: %s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}

}  // namespace
}  // namespace runnel::benchmarks

int main(int argc, char** argv) { return runnel::benchmarks::Main(argc, argv); }
