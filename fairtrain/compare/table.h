#pragma once

#include <string>
#include <vector>

#include "fairtrain/compare/columns.h"
#include "fairtrain/compare/leaderboard.h"

/// Leaderboards for people to read.
namespace fairtrain::compare {

/// The columns of cells_of() that come before the options.
inline constexpr size_t kResultColumns = 6;

/// A header, then a row for each run. "-" stands for what a run lacks.
Cells cells_of(const Leaderboard& board);

/// Each leaderboard under its title, for a terminal.
std::string as_text(const std::vector<Leaderboard>& boards);

}  // namespace fairtrain::compare
