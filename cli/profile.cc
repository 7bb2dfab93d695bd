#include "cli/profile.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runnel/core/base/file.h"

namespace runnel::cli {
namespace {

// "Conv2D+BiasAdd+Relu" for a fused step, which is cut short if it is long.
std::string OpsOf(const StepProfile& step) {
  constexpr size_t kMostShown = 6;
  const std::vector<std::string>& ops = step.fused_ops;
  if (ops.empty()) return step.kernel.op;
  if (ops.size() <= kMostShown) return absl::StrJoin(ops, "+");
  return absl::StrCat(absl::StrJoin(std::span(ops).first(kMostShown - 1), "+"), "+",
                      ops.size() - kMostShown + 1, " more");
}

// By the name that --kernels takes.
std::string ProviderOf(const StepProfile& step) {
  return step.kernel.provider == "portable" ? "builtin" : step.kernel.provider;
}

std::string ShapesOf(const StepProfile& step) {
  return step.shapes.empty() ? ""
                             : step.shapes[0].ToString() + (step.shapes.size() > 1 ? ",..." : "");
}

double GigaflopRate(double flops, double milliseconds) {
  return milliseconds > 0 ? flops / milliseconds / 1e6 : 0;
}

}  // namespace

void Profile::Add(std::vector<StepProfile> run) { runs_.push_back(std::move(run)); }

std::map<std::string, double> Profile::ProviderShares() const {
  std::map<std::string, double> shares = {{"builtin", 0}, {"onednn", 0}};
  double total = 0;
  for (const std::vector<StepProfile>& run : runs_) {
    for (const StepProfile& step : run) {
      shares[ProviderOf(step)] += step.own_seconds;
      total += step.own_seconds;
    }
  }
  if (total <= 0) return {{"builtin", 1}, {"onednn", 0}};
  for (auto& [provider, share] : shares) share /= total;
  return shares;
}

std::vector<Profile::Row> Profile::Rows(bool by_op) const {
  std::map<std::array<std::string, 4>, Row> totals;
  const double share = 1.0 / static_cast<double>(runs_.size());
  for (const std::vector<StepProfile>& run : runs_) {
    for (const StepProfile& step : run) {
      const Row names = by_op
                            ? Row{"", step.kernel.op, "", ProviderOf(step)}
                            : Row{step.kernel.node, OpsOf(step), ShapesOf(step), ProviderOf(step)};
      Row& row = totals.try_emplace({names.name, names.op, names.shapes, names.provider}, names)
                     .first->second;
      row.calls += share;
      row.milliseconds += share * 1e3 * step.own_seconds;
      row.flops += share * step.flops;
    }
  }
  std::vector<Row> rows;
  rows.reserve(totals.size());
  for (const auto& [key, row] : totals) rows.push_back(row);
  std::ranges::stable_sort(rows, std::greater(), &Row::milliseconds);
  return rows;
}

void Profile::Print() const {
  for (const bool by_op : {false, true}) {
    const std::vector<Row> rows = Rows(by_op);
    double total = 0;
    for (const Row& row : rows) total += row.milliseconds;
    std::vector<std::vector<std::string>> table = {
        {"       ms", " share", "GFLOP/s", "calls", "provider", "op"}};
    if (!by_op) table[0].insert(table[0].end(), {"output", "node"});
    for (const Row& row : rows) {
      table.push_back(
          {absl::StrFormat("%9.4f", row.milliseconds),
           absl::StrFormat("%5.1f%%", total > 0 ? 100 * row.milliseconds / total : 0),
           row.flops > 0 ? absl::StrFormat("%7.1f", GigaflopRate(row.flops, row.milliseconds)) : "",
           absl::StrFormat("%5.0f", row.calls), row.provider, row.op});
      if (!by_op) table.back().insert(table.back().end(), {row.shapes, row.name});
    }
    PrintTable(by_op ? "By op" : "By step", table);
  }
}

Json Profile::ToJson() const {
  Json both;
  for (const bool by_op : {false, true}) {
    Json& list = both[by_op ? "ops" : "steps"] = Json::array();
    for (const Row& row : Rows(by_op)) {
      list.push_back({{"op", row.op},
                      {"provider", row.provider},
                      {"calls", row.calls},
                      {"ms", row.milliseconds},
                      {"gflops", GigaflopRate(row.flops, row.milliseconds)}});
      if (!by_op) list.back().update({{"node", row.name}, {"output", row.shapes}});
    }
  }
  return both;
}

Status Profile::WriteTrace(const std::string& path) const {
  Json events = Json::array();
  for (const StepProfile& step : runs_.back()) {
    events.push_back({{"name", OpsOf(step)},
                      {"cat", step.kernel.op},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", 1e6 * step.start},
                      {"dur", 1e6 * step.seconds},
                      {"args",
                       {{"node", step.kernel.node},
                        {"provider", ProviderOf(step)},
                        {"output", ShapesOf(step)},
                        {"ops", step.fused_ops},
                        {"GFLOP/s", GigaflopRate(step.flops, 1e3 * step.seconds)}}}});
  }
  return WriteFileAtomically(path, JsonText({{"traceEvents", events}}));
}

}  // namespace runnel::cli
