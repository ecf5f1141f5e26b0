#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>

#include "fairtrain/config/section.h"

namespace fairtrain::distributed {

class Group;

enum class Backend { kNccl, kGloo };

struct LaunchOptions {
  std::optional<int64_t> world_size;
  int64_t rank = 0;
  std::optional<int64_t> nprocs_per_node;
  std::optional<std::string> init_method;
  int64_t port = -1;
  Backend backend = Backend::kNccl;
  int64_t device_id = 0;
  bool no_spawn = false;
  bool share_gpus = false;
  double join_timeout_seconds = 300;
  double heartbeat_timeout_seconds = 300;

  static LaunchOptions declare(config::Section& distributed_training);
};

/// The most ranks to start, where one command runs the whole job. They accumulate for the rest.
struct RankLimit {
  int64_t ranks = std::numeric_limits<int64_t>::max();
  /// "this machine has 2 cores", for example.
  std::string reason;
};

/// What a launch needs to know beside its own options.
struct Process {
  bool force_cpu = false;
  bool uses_bf16 = false;
  /// From --local-rank.
  std::optional<int> local_rank;
  RankLimit limit;
};

/// What a rank does. Returns its exit status.
using RankBody = std::function<int(Group&)>;

/// Runs `body` on every rank that this command is responsible for, and returns the command's exit
/// status. The first failure of any rank ends all of them and is printed once. Throws only before
/// anything has started.
///
/// Ranks are forked, so call this on the main thread, before any other thread or tensor work. It
/// does not return in a forked rank, nor in one that must be stopped while `body` still runs.
int launch(const LaunchOptions& options, const Process& process, const RankBody& body);

}  // namespace fairtrain::distributed
