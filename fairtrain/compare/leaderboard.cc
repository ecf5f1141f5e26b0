#include "fairtrain/compare/leaderboard.h"

#include <algorithm>

#include <fmt/format.h>

#include "fairtrain/compare/options.h"

namespace fairtrain::compare {

std::string Leaderboard::title() const {
  const std::string& criterion = runs.front().loss_of;
  return fmt::format("{}{}{} on {}, {} first", criterion, criterion.empty() ? "" : " ",
                     score().metric, score().subset, score().maximize ? "highest" : "lowest");
}

std::vector<Leaderboard> rank_runs(std::vector<Run> runs) {
  std::vector<Leaderboard> boards;
  for (Run& run : runs) {
    const auto found = std::ranges::find_if(boards, [&](const Leaderboard& board) {
      return board.score() == run.score && board.runs.front().loss_of == run.loss_of;
    });
    (found == boards.end() ? boards.emplace_back() : *found).runs.push_back(std::move(run));
  }
  for (Leaderboard& board : boards) {
    std::vector<const config::Value*> configs;
    for (const Run& run : board.runs) configs.push_back(&run.options);
    board.keys = differing_keys(configs);
    std::ranges::stable_sort(board.runs, [](const Run& a, const Run& b) {
      return a.best && (!b.best || a.score.better(a.best->value, b.best->value));
    });
  }
  return boards;
}

}  // namespace fairtrain::compare
