// `runnel bench`.

#include <algorithm>

#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include "cli/json.h"
#include "cli/measure.h"
#include "cli/model_call.h"
#include "cli/profile.h"

namespace runnel::cli {

Status Bench(const Command& command) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<Tensors> requests, ReadRequests(command));
  const Stopwatch loading;
  RUNNEL_ASSIGN_OR_RETURN(const ModelCall call, LoadModel(command, requests));
  const double load_ms = loading.Milliseconds();

  const Stopwatch first;
  RUNNEL_ASSIGN_OR_RETURN(Tensors outputs, call(nullptr));
  const double first_run_ms = first.Milliseconds();
  if (!command.out_folder.empty()) RUNNEL_RETURN_IF_ERROR(Deliver(outputs, command.out_folder));
  outputs.clear();

  std::vector<float> times;
  const Stopwatch all;
  do {
    const Stopwatch one;
    RUNNEL_RETURN_IF_ERROR(call(nullptr).status());
    times.push_back(static_cast<float>(one.Milliseconds()));
  } while (all.Milliseconds() < 1000 * command.seconds);
  std::ranges::sort(times);
  const double median_ms = times[times.size() / 2];
  const double p90_ms = times[times.size() * 9 / 10];

  const double peak_mb = PeakMegabytes();
  // Further runs, so that recording their steps does not show in the figures above.
  constexpr size_t kMostProfiled = 20;
  const size_t profiled = command.profile ? std::min(times.size(), kMostProfiled) : 1;
  Profile profile;
  for (size_t i = 0; i < profiled; ++i) {
    std::vector<StepProfile> steps;
    RUNNEL_RETURN_IF_ERROR(call(&steps).status());
    profile.Add(std::move(steps));
  }
  if (command.profile) RUNNEL_RETURN_IF_ERROR(profile.WriteTrace(command.trace));
  if (command.json) {
    Json figures = {{"load_ms", load_ms}, {"first_run_ms", first_run_ms}, {"median_ms", median_ms},
                    {"p90_ms", p90_ms},   {"runs", times.size()},         {"peak_rss_mb", peak_mb}};
    figures["providers"] = profile.ProviderShares();
    if (command.profile) figures["profile"] = profile.ToJson();
    PrintJson(figures);
    return OkStatus();
  }
  const auto time = [](double milliseconds) { return absl::StrFormat("%.3f ms", milliseconds); };
  const auto append_share = [](std::string* out, const auto& share) {
    absl::StrAppendFormat(out, "%s %.0f%%", share.first, 100 * share.second);
  };
  PrintTable(command.path,
             {{"load", time(load_ms)},
              {"first run", time(first_run_ms)},
              {"median run", time(median_ms)},
              {"90th percentile", time(p90_ms)},
              {"runs", std::to_string(times.size())},
              {"peak memory", absl::StrFormat("%.0f MB", peak_mb)},
              {"providers", absl::StrJoin(profile.ProviderShares(), ", ", append_share)}});
  if (command.profile) {
    profile.Print();
    PrintLine("The trace is in " + Printable(command.trace));
  }
  return OkStatus();
}

}  // namespace runnel::cli
