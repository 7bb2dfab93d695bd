#include "cli/svg_chart.h"

#include <algorithm>
#include <cmath>

#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include "cli/output.h"

namespace runnel::cli {
namespace {

constexpr int kWidth = 560;
constexpr int kHeight = 340;
// The edges of the plot.
constexpr int kLeft = 78;
constexpr int kRight = kWidth - 24;
constexpr int kTop = 34;
constexpr int kBottom = kHeight - 48;
// Of Okabe and Ito's palette, which the colour-blind can tell apart.
constexpr const char* kColours[] = {"#0072b2", "#d55e00", "#009e73"};

// It runs from one round number to another, in about five steps.
class Axis {
 public:
  Axis(const Chart& chart, double ChartPoint::* coordinate, bool is_whole, int from, int to)
      : from_(from), to_(to) {
    double least = INFINITY;
    double greatest = -INFINITY;
    for (const ChartSeries& series : chart.series) {
      for (const ChartPoint& point : series.points) {
        least = std::min(least, point.*coordinate);
        greatest = std::max(greatest, point.*coordinate);
      }
    }
    if (least > greatest) least = greatest = 0;
    const double rough = greatest > least ? (greatest - least) / 7 : std::abs(least) / 7;
    step_ = rough > (is_whole ? 1 : 1e-300) ? std::pow(10, std::floor(std::log10(rough))) : 1;
    step_ *= rough <= step_ ? 1 : rough <= 2 * step_ ? 2 : rough <= 5 * step_ ? 5 : 10;
    first_ = std::floor(least / step_);
    steps_ = static_cast<int>(std::clamp(std::ceil(greatest / step_) - first_, 1.0, 10.0));
  }

  int steps() const { return steps_; }
  double Tick(int index) const { return (first_ + index) * step_; }
  double Place(double value) const {
    return from_ + (value / step_ - first_) / steps_ * (to_ - from_);
  }

  // With just the digits that tell it from the next.
  std::string Label(int index) const {
    const int digits = static_cast<int>(std::log10(5 * (std::abs(first_) + steps_))) + 1;
    return absl::StrFormat("%.*g", std::max(digits, 6), Tick(index) + 0.0);
  }

 private:
  int from_;
  int to_;
  double step_;
  // In steps.
  double first_;
  int steps_;
};

std::string Text(double x, double y, const char* anchor, std::string_view text) {
  return absl::StrFormat("<text x='%.1f' y='%.1f' text-anchor='%s'>%s</text>\n", x, y, anchor,
                         HtmlText(text));
}

std::string Frame(const Chart& chart, const Axis& x, const Axis& y) {
  std::string grid;
  std::string labels;
  for (int i = 0; i <= x.steps(); ++i) {
    absl::StrAppendFormat(&grid, "M%.1f %dV%d", x.Place(x.Tick(i)), kTop, kBottom);
    labels += Text(x.Place(x.Tick(i)), kBottom + 17, "middle", x.Label(i));
  }
  for (int i = 0; i <= y.steps(); ++i) {
    absl::StrAppendFormat(&grid, "M%d %.1fH%d", kLeft, y.Place(y.Tick(i)), kRight);
    labels += Text(kLeft - 7, y.Place(y.Tick(i)) + 4, "end", y.Label(i));
  }
  return absl::StrFormat(
      "<path d='%s' stroke='currentColor' opacity='.15'/>\n%s%s<g transform='rotate(-90)'>%s</g>",
      grid, labels, Text((kLeft + kRight) / 2.0, kHeight - 8, "middle", chart.x_title),
      Text(-(kTop + kBottom) / 2.0, 14, "middle", chart.y_title));
}

// In the coordinates of the picture. A dot is a line of no length, with round ends.
std::string Drawn(ChartSeries::Look look, const char* colour,
                  const std::vector<ChartPoint>& points) {
  std::string line;
  std::string dots;
  for (const ChartPoint& point : points) {
    absl::StrAppendFormat(&line, "%s%.1f %.1f", line.empty() ? "M" : "L", point.x, point.y);
    absl::StrAppendFormat(&dots, "M%.1f %.1fh0", point.x, point.y);
  }
  const auto path = [&](const std::string& steps, const char* style) {
    return absl::StrFormat("<path d='%s' fill='none' stroke='%s' stroke-linecap='round' %s/>\n",
                           steps, colour, style);
  };
  if (look == ChartSeries::kGuide) return path(line, "stroke-dasharray='4 4' opacity='.6'");
  if (look == ChartSeries::kDots) return path(dots, "stroke-width='3' opacity='.55'");
  const bool is_marked = look == ChartSeries::kMarkedLine || points.size() == 1;
  return path(line, "stroke-width='2'") + (is_marked ? path(dots, "stroke-width='7'") : "");
}

}  // namespace

std::string HtmlText(std::string_view text) {
  return absl::StrReplaceAll(
      Printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string ToSvg(Chart chart) {
  for (ChartSeries& series : chart.series)
    std::erase_if(series.points,
                  [](ChartPoint point) { return !std::isfinite(point.x + point.y); });
  std::erase_if(chart.series, [](const ChartSeries& series) { return series.points.empty(); });
  const Axis x(chart, &ChartPoint::x, chart.has_whole_xs, kLeft, kRight);
  const Axis y(chart, &ChartPoint::y, false, kBottom, kTop);
  std::string svg = absl::StrFormat(
      "<svg viewBox='0 0 %d %d' font-size='12' fill='currentColor' role='img' aria-label='%s'>\n%s",
      kWidth, kHeight, HtmlText(chart.y_title + " against " + chart.x_title), Frame(chart, x, y));
  double legend = kLeft;
  for (size_t colours = 0; ChartSeries& series : chart.series) {
    const char* const colour = series.look == ChartSeries::kGuide
                                   ? "currentColor"
                                   : kColours[colours++ % std::size(kColours)];
    for (ChartPoint& point : series.points) point = {x.Place(point.x), y.Place(point.y)};
    svg += Drawn(series.look, colour, series.points) +
           Drawn(series.look, colour, {{legend, 14}, {legend + 20, 14}}) +
           Text(legend + 28, 18, "start", series.name);
    legend += 50 + 6.5 * static_cast<double>(series.name.size());
  }
  return svg + "</svg>\n";
}

}  // namespace runnel::cli
