#include "cli/curves.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_format.h>

#include "runnel/core/base/errors.h"
#include "runnel/core/base/file.h"

namespace runnel::cli {
namespace {

constexpr int kRows = 8;
constexpr int kColumns = 64;
// A Braille character is 2 dots wide and 4 high.
constexpr int kDotsHigh = 4 * kRows;
constexpr int kDotsWide = 2 * kColumns;

class Canvas {
 public:
  // From the bottom left.
  void Dot(int x, int y) {
    constexpr int kBits[4][2] = {{0x40, 0x80}, {0x04, 0x20}, {0x02, 0x10}, {0x01, 0x08}};
    cells_[kRows - 1 - y / 4][x / 2] |= kBits[y % 4][x % 2];
  }

  void Line(int x0, int y0, int x1, int y1) {
    const int length = std::max({std::abs(x1 - x0), std::abs(y1 - y0), 1});
    for (int i = 0; i <= length; ++i) Dot(x0 + (x1 - x0) * i / length, y0 + (y1 - y0) * i / length);
  }

  // In UTF-8, from U+2800 on.
  std::string Row(int row) const {
    std::string text;
    for (const int cell : cells_[row])
      text += cell == 0 ? " "
                        : std::string{'\xE2', static_cast<char>(0xA0 + cell / 64),
                                      static_cast<char>(0x80 + cell % 64)};
    return text.erase(text.find_last_not_of(' ') + 1);
  }

 private:
  int cells_[kRows][kColumns] = {};
};

// Where `value` lies among `count` dots. The halves keep the widest range from overflowing.
int Place(double value, double least, double greatest, int count) {
  const double range = greatest / 2 - least / 2;
  return range > 0 ? static_cast<int>(std::lround((value / 2 - least / 2) / range * (count - 1)))
                   : count / 2;
}

void Draw(const std::vector<ScalarPoint>& points) {
  const auto [least, greatest] = std::ranges::minmax(points, {}, &ScalarPoint::value);
  const int64_t first = points.front().step;
  const int64_t last = points.back().step;
  const auto x = [&](const ScalarPoint& point) {
    return Place(static_cast<double>(point.step), static_cast<double>(first),
                 static_cast<double>(last), kDotsWide);
  };
  const auto y = [low = least.value, high = greatest.value](const ScalarPoint& point) {
    return Place(point.value, low, high, kDotsHigh);
  };
  Canvas canvas;
  for (size_t i = 1; i < points.size(); ++i)
    canvas.Line(x(points[i - 1]), y(points[i - 1]), x(points[i]), y(points[i]));
  for (int row = 0; row < kRows; ++row) {
    const bool is_end = row == 0 || row == kRows - 1;
    const std::string label =
        is_end ? absl::StrFormat("%.4g", row == 0 ? greatest.value : least.value) : "";
    PrintLine(absl::StrFormat("%11s %s%s", label, is_end ? "┤" : "│", canvas.Row(row)));
  }
  PrintLine(absl::StrFormat("%13s%-*d%*d", "", kColumns / 2, first, kColumns / 2, last));
}

void PrintCurve(const std::string& name, std::vector<ScalarPoint> points) {
  if (points.empty()) return;
  const ScalarPoint last = points.back();
  const size_t left_out =
      std::erase_if(points, [](const ScalarPoint& point) { return !std::isfinite(point.value); });
  PrintLine(absl::StrCat("\n", Printable(name), ": ", last.value, " at step ", last.step,
                         left_out > 0 ? absl::StrCat(" (", left_out, " not finite)") : ""));
  if (points.size() > 1) Draw(points);
}

Status AddRun(const std::string& name, const std::string& folder, Runs& runs) {
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<std::string> files, EventFilesIn(folder));
  if (files.empty()) return OkStatus();
  RUNNEL_ASSIGN_OR_RETURN(runs[name], ReadEvents(files));
  return OkStatus();
}

}  // namespace

StatusOr<Runs> ReadRuns(const std::string& path) {
  Runs runs;
  if (!IsFolder(path)) {
    if (!IsEventFile(path)) return runs;
    RUNNEL_ASSIGN_OR_RETURN(runs["."], ReadEvents({path}));
    return runs;
  }
  RUNNEL_RETURN_IF_ERROR(AddRun(".", path, runs));
  RUNNEL_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(path));
  for (const std::string& name : names) {
    if (IsFolder(JoinPath(path, name)))
      RUNNEL_RETURN_IF_ERROR(AddRun(name, JoinPath(path, name), runs));
  }
  return runs;
}

void PrintRuns(const Runs& runs) {
  std::vector<std::vector<std::string>> others;
  for (const auto& [run, log] : runs) {
    const std::string prefix = run == "." ? "" : run + "/";
    for (const auto& [tag, points] : log.scalars) PrintCurve(prefix + tag, points);
    for (const auto& [tag, kind] : log.others) others.push_back({prefix + tag, kind});
    if (log.has_graph) others.push_back({prefix + "graph", "graphs"});
  }
  if (!others.empty()) PrintLine("");
  PrintTable("For TensorBoard", others);
}

Json RunsToJson(const Runs& runs) {
  Json all = Json::object();
  for (const auto& [run, log] : runs) {
    Json::object_t scalars;
    for (const auto& [tag, points] : log.scalars) {
      Json curve = Json::array();
      for (const ScalarPoint& point : points) curve.push_back({point.step, point.value});
      scalars.push_back({tag, std::move(curve)});
    }
    all[run] = {
        {"scalars", std::move(scalars)}, {"others", log.others}, {"has_graph", log.has_graph}};
  }
  return all;
}

}  // namespace runnel::cli
