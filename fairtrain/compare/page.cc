#include "fairtrain/compare/page.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "compare_page.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/compare/table.h"

namespace fairtrain::compare {
namespace {

using Json = nlohmann::json;

/// Five digits are more than a chart shows, and a third of the bytes. Null if it is not finite.
Json rounded(double value) {
  const std::optional<double> number = parse_finite(fmt::format("{:.5g}", value));
  return number ? Json(*number) : Json();
}

Json curve_data(const Sketch& sketch) {
  Json curve{{"split", printable(sketch.split)},
             {"metric", printable(sketch.metric)},
             {"faults", Json::array()}};
  for (const Span& span : sketch.spans) {
    curve["updates"].push_back(span.update);
    curve["values"].push_back(rounded(span.mean));
    if (!span.all_finite) curve["faults"].push_back(span.update);
    if (!sketch.averaged) continue;
    curve["lows"].push_back(rounded(span.lowest));
    curve["highs"].push_back(rounded(span.highest));
  }
  return curve;
}

Json board_data(const Leaderboard& board) {
  Cells cells = cells_of(board);
  for (auto& row : cells) {
    for (std::string& cell : row) cell = printable(cell);
  }
  Json runs = Json::array();
  for (const Run& run : board.runs) {
    Json curves = Json::array();
    for (const Sketch& sketch : run.sketches) curves.push_back(curve_data(sketch));
    runs.push_back({{"folder", printable(run.folder)},
                    {"cells", cells[runs.size() + 1]},
                    {"best", run.best ? Json{run.best->update, rounded(run.best->value)} : Json()},
                    {"curves", std::move(curves)}});
  }
  return {{"title", printable(board.title())},
          {"metric", printable(board.score().metric)},
          {"subset", printable(board.score().subset)},
          {"header", cells.front()},
          {"firstOption", kResultColumns},
          {"runs", std::move(runs)}};
}

}  // namespace

std::string as_page(const std::vector<Leaderboard>& boards) {
  Json data = Json::array();
  for (const Leaderboard& board : boards) data.push_back(board_data(board));
  // Inside a script element only "<" means anything to HTML, and JSON has it only in strings.
  const std::string inert = replace_all(data.dump(), "<", "\\u003c");
  return fmt::format(kPageHtml, fmt::arg("style", kPageStyle), fmt::arg("data", inert),
                     fmt::arg("chart_script", kChartScript), fmt::arg("page_script", kPageScript));
}

}  // namespace fairtrain::compare
