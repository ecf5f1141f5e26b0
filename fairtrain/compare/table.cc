#include "fairtrain/compare/table.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "fairtrain/base/printable.h"
#include "fairtrain/config/hydra/override.h"

namespace fairtrain::compare {
namespace {

constexpr size_t kFolderColumn = 1;
constexpr size_t kMostOptionsBeside = 5;

/// Three decimals as in the log, unless those would hide the number or fill the line.
std::string score_cell(double score) {
  const bool plain = score == 0 || (std::abs(score) >= 0.01 && std::abs(score) < 1e9);
  return plain ? fmt::format("{:.3f}", score) : fmt::format("{:.3e}", score);
}

std::string option_cell(const config::Value* value) {
  if (value == nullptr) return "-";
  const auto* text = value->get<std::string>();
  return shortened(text != nullptr && !text->empty() ? *text : to_override_text(*value));
}

/// Takes the options out of `rows`, and returns them with a column for each run.
Cells take_options_turned(Cells& rows) {
  Cells turned{{"option"}};
  for (size_t run = 1; run < rows.size(); ++run) turned[0].push_back(rows[run][kFolderColumn]);
  for (size_t column = kResultColumns; column < rows.front().size(); ++column) {
    auto& line = turned.emplace_back();
    for (const auto& row : rows) line.push_back(row[column]);
  }
  for (auto& row : rows) row.resize(kResultColumns);
  return turned;
}

}  // namespace

Cells cells_of(const Leaderboard& board) {
  Cells rows{{"rank", "run", "status", "updates", "best_" + board.score().metric, "at_update"}};
  rows[0].insert(rows[0].end(), board.keys.begin(), board.keys.end());
  for (const Run& run : board.runs) {
    std::vector<std::string> row{run.best ? std::to_string(rows.size()) : "-",
                                 run.folder,
                                 run.status,
                                 std::to_string(run.updates),
                                 run.best ? score_cell(run.best->value) : "-",
                                 run.best ? std::to_string(run.best->update) : "-"};
    for (const std::string& key : board.keys) row.push_back(option_cell(run.options.find(key)));
    rows.push_back(std::move(row));
  }
  return rows;
}

std::string as_text(const std::vector<Leaderboard>& boards) {
  std::string text;
  for (const Leaderboard& board : boards) {
    Cells rows = cells_of(board);
    const bool too_wide = board.keys.size() > std::max(kMostOptionsBeside, board.runs.size());
    const std::string below = too_wide ? '\n' + in_columns(take_options_turned(rows)) : "";
    text += fmt::format("{}{}\n{}{}", text.empty() ? "" : "\n", printable(board.title()),
                        in_columns(rows), below);
  }
  return text;
}

}  // namespace fairtrain::compare
