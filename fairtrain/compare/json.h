#pragma once

#include <string>
#include <vector>

#include "fairtrain/compare/leaderboard.h"

namespace fairtrain::compare {

/// The leaderboards for scripts, as one line with unrounded scores. docs/comparing.md has the keys.
std::string as_json(const std::vector<Leaderboard>& boards);

}  // namespace fairtrain::compare
