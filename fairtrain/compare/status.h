#pragma once

#include <filesystem>
#include <string_view>

#include "fairtrain/compare/history.h"
#include "fairtrain/compare/run_log.h"
#include "fairtrain/compare/standing.h"

namespace fairtrain::compare {

/// The first that holds of "running", "collapsed", "diverged", "failed", "finished" and "stopped".
/// Without a log the last three cannot be told apart, and it is "unknown".
std::string_view status_of(const std::filesystem::path& save_folder, const History& history,
                           const RunLog& log, const Standing& standing);

}  // namespace fairtrain::compare
