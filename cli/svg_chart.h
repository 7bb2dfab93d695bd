// Charts as SVG, for a page of HTML.

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace runnel::cli {

// So that a page shows it as it is, in an element or in a quoted attribute.
std::string HtmlText(std::string_view text);

struct ChartPoint {
  double x;
  double y;
};

struct ChartSeries {
  // A guide is a dashed line to compare with.
  enum Look { kLine, kMarkedLine, kDots, kGuide };

  // For the legend.
  std::string name;
  Look look;
  // Those that are not finite are left out.
  std::vector<ChartPoint> points;
};

struct Chart {
  std::string x_title;
  std::string y_title;
  std::vector<ChartSeries> series = {};
  bool has_whole_xs = false;
};

// Its text and its grid take their colour from the page.
std::string ToSvg(Chart chart);

}  // namespace runnel::cli
