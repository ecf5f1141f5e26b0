#include "fairtrain/compare/status.h"

#include <cerrno>
#include <cmath>

#include <fcntl.h>
#include <sys/file.h>

#include "fairtrain/base/descriptor.h"

namespace fairtrain::compare {
namespace {

/// A run locks its folder for as long as it lives. One that is just starting waits some seconds for
/// the lock, so holding it for a moment disturbs nothing.
bool is_locked(const std::filesystem::path& save_folder) {
  const Descriptor lock(open((save_folder / ".lock").c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  return lock && flock(lock.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool ends_without_finite_loss(const History& history) {
  const Curve& losses = history.curve(kIntervalSplit, "loss");
  return !losses.empty() && !std::isfinite(losses.back().value);
}

}  // namespace

std::string_view status_of(const std::filesystem::path& save_folder, const History& history,
                           const RunLog& log, const Standing& standing) {
  if (is_locked(save_folder)) return "running";
  if (standing.collapsed) return "collapsed";
  using enum RunLog::Ending;
  if (log.ending == kDiverged || ends_without_finite_loss(history)) return "diverged";
  if (log.ending == kFailed) return "failed";
  if (log.ending == kFinished) return "finished";
  return log.ending == kNone ? "stopped" : "unknown";
}

}  // namespace fairtrain::compare
