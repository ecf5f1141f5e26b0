#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/base/child.h"
#include "fairtrain/distributed/backend/connect.h"
#include "fairtrain/distributed/join/members.h"

/// NCCL can hang in ways that no thread of the same process can undo, and reads its settings only
/// once. So it is first tried in processes that can be killed, until some settings work.
namespace fairtrain::distributed {

/// Environment variables and their values.
using Settings = std::map<std::string, std::string>;

/// The NCCL settings to try if the defaults fail, those that cost the least speed first.
/// `interface` is the NCCL_SOCKET_IFNAME that leads to the other machines, if there are any.
std::vector<Settings> nccl_fallbacks(const std::optional<std::string>& interface);

/// Sets those of `settings` that are not set yet, so that the user's own stand.
void apply_defaults(const Settings& settings);

/// What a fallback costs, and what to do about it. `gpus_hidden` says that Slurm shows the ranks of
/// a machine one GPU each.
std::string advise_on(const Settings& fallback, bool gpus_hidden);

struct TrialLimits {
  Seconds to_connect;
  Seconds to_exchange;
};

class TrialRunner {
 public:
  /// Connects, calls its second argument, exchanges, and throws if anything fails.
  using Trial = std::function<void(const ConnectionInfo&, const std::function<void()>&)>;

  /// Forks the process from which trials are forked later, so construct this before any thread.
  explicit TrialRunner(const Trial& trial);

  /// Collective: runs the trial with `base`, then with each of `fallbacks` added, until it passes
  /// on every rank. A fallback is adopted only if `base` then fails once more. Logs each failure,
  /// applies what worked to this process and returns the fallback, if any was needed. Throws
  /// RunError if nothing works. `gpus_hidden` is as for advise_on().
  Settings settle(const ConnectionInfo& info, const Members& members, Store& store,
                  const Settings& base, const std::vector<Settings>& fallbacks, TrialLimits limits,
                  bool gpus_hidden = false);

 private:
  std::string run_once(const ConnectionInfo& info, const Members& members, Store& store,
                       const Settings& settings, TrialLimits limits);
  std::string await_result(Store& store, TrialLimits limits);

  Child nursery_;
};

/// Formats settings as "A=1 B=2".
std::string describe(const Settings& settings);

}  // namespace fairtrain::distributed
