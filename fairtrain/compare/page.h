#pragma once

#include <string>
#include <vector>

#include "fairtrain/compare/leaderboard.h"

namespace fairtrain::compare {

/// An HTML page of the tables and the curves, which needs no other file. Users' text enters it only
/// as JSON, which page/page.js puts into text nodes.
std::string as_page(const std::vector<Leaderboard>& boards);

}  // namespace fairtrain::compare
