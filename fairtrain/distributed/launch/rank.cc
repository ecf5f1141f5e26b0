#include <algorithm>
#include <random>

#include <sys/resource.h>

#include "fairtrain/base/log.h"
#include "fairtrain/base/stop_signal.h"
#include "fairtrain/base/version.h"
#include "fairtrain/distributed/backend/libtorch.h"
#include "fairtrain/distributed/backend/trial.h"
#include "fairtrain/distributed/join/record.h"
#include "fairtrain/distributed/launch/job.h"
#include "fairtrain/distributed/watch/watchdog.h"

namespace fairtrain::distributed {
namespace {

/// A launcher kills the other ranks when one exits, so ranks that print nothing wait this long for
/// the one that prints the error.
constexpr Seconds kSpeakersLead{0.3};

/// The GPU of `rank`. The index wraps around, so that a rank which is shown only its own GPU gets
/// that one. If two ranks thereby get the same GPU, the rendezvous reports it.
const Gpu* gpu_of(const Job& job, int rank) {
  if (job.gpus.cards.empty()) return nullptr;
  const int local_rank = job.plan.first_local_rank + rank - job.plan.first_rank;
  return &job.gpus.cards[local_rank % job.gpus.cards.size()];
}

Member introduce(const Job& job, int rank) {
  std::random_device entropy;
  Member self{.version = std::string(version()),
              .nonce = std::uniform_int_distribution<uint64_t>()(entropy),
              .rank = rank,
              .size = job.plan.size,
              .host = host_name(),
              .pid = getpid(),
              .machine = machine_id(),
              .core_mask = core_mask(),
              .console = job.console,
              .backend = job.backend_name(),
              .device = "cpu"};
  if (const Gpu* gpu = gpu_of(job, rank)) {
    self.device = fmt::format("cuda:{} ({})", gpu->index, gpu->name);
    if (job.backend == Backend::kNccl && !job.options.share_gpus) self.exclusive_gpu = gpu->uuid;
  }
  for (const auto& [name, value] : current_environment()) {
    if (name.starts_with("NCCL_")) self.nccl_variables += fmt::format(" {} ", name);
  }
  return self;
}

void announce(const Channel* supervisor, const Verdict& verdict, bool speaks) {
  if (!speaks) {
    std::this_thread::sleep_for(kSpeakersLead);
  } else if (supervisor != nullptr) {
    // A channel cuts what is longer, and a record that was cut cannot be read.
    constexpr size_t kLongestVerdict = 40'000;
    supervisor->send(
        record::encode(Verdict{{verdict.status, verdict.message.substr(0, kLongestVerdict)}}));
  } else {
    log::print_error(verdict.message);
  }
}

/// From here on, only rank 0 logs to the console.
void hand_over_console(const Members& members, const Member& self) {
  if (self.rank == 0) {
    for (const Member& member : members) {
      log::info("{}: {}, process {}", member.name(), member.device, member.pid);
    }
    return;
  }
  if (std::ranges::find(members, self.console, &Member::console)->rank == self.rank) {
    log::info("{} has joined {} ranks; {} prints the log", self.name(), members.size(),
              members.front().name());
  }
  log::set_console(log::Console::kSilent);
}

/// On rank 0's machine the rendezvous host name often leads to loopback, which is no use to others.
std::string reachable_address(const Plan& plan, const Members& members, const Member& self) {
  if (plan.one_machine) return kLoopback;
  if (!is_loopback(self.address)) return self.address;
  const auto remote =
      std::ranges::find_if(members, [](const Member& peer) { return !is_loopback(peer.address); });
  return remote == members.end() ? kLoopback : address_towards(remote->address);
}

ConnectionInfo connection_info(const Job& job, const Joined& joined, const Member& self) {
  const Gpu* gpu = gpu_of(job, self.rank);
  return {
      .rank = self.rank,
      .size = self.size,
      .planned_size = job.plan.planned_size,
      .local_size =
          static_cast<int>(std::ranges::count(joined.members, self.machine, &Member::machine)),
      .gpu = gpu != nullptr ? gpu->index : -1,
      .backend = job.backend,
      .store = joined.store ? joined.store->under("backend")->address() : StoreAddress{},
      .address = reachable_address(job.plan, joined.members, self),
  };
}

void take_share_of_cores(const Members& members, const Member& self, int local_size) {
  const auto rivals = std::ranges::count_if(members, [&](const Member& other) {
    return other.machine == self.machine && other.core_mask == self.core_mask;
  });
  limit_threads(share_of_cores(self.core_mask, static_cast<int>(rivals), local_size));
}

/// A value for NCCL_SOCKET_IFNAME.
std::string nccl_interface_with(const std::string& address) {
  for (const Interface& interface : list_interfaces()) {
    // The "=" asks for this very name; without it, eth1 would match eth10 too.
    if (interface.address == address) return "=" + interface.name;
  }
  return "^lo,docker";
}

void settle_nccl(const Job& job, const Joined& joined, const ConnectionInfo& info,
                 TrialRunner& trials) {
  Settings base;
  if (job.plan.one_machine) base.emplace("NCCL_SOCKET_IFNAME", "lo");
  if (job.options.share_gpus) {
    // NCCL accepts two ranks on one GPU if it takes them for different machines.
    base.emplace("NCCL_HOSTID", fmt::format("fairtrain-rank-{}", info.rank));
    base.emplace("NCCL_IB_DISABLE", "1");
  }

  const auto interface =
      job.plan.one_machine ? std::nullopt : std::optional(nccl_interface_with(info.address));

  // The first exchange needs as long as connecting: only then does NCCL make its rings and load its
  // kernels.
  const Seconds limit(60 + 0.5 * info.size);
  const bool gpus_hidden = job.plan.launcher.name == "srun" && job.gpus.cards.size() == 1 &&
                           info.local_size > 1 && !job.options.share_gpus;
  const Settings fallback =
      trials.settle(info, joined.members, *joined.store, base, nccl_fallbacks(interface),
                    {.to_connect = limit, .to_exchange = limit}, gpus_hidden);
  if (!fallback.empty() && job.on_nccl_fallback) {
    job.on_nccl_fallback(fmt::format("NCCL works only with {}; {}.", describe(fallback),
                                     advise_on(fallback, gpus_hidden)));
  }
}

/// Rank 0's store has two connections from each rank, and Gloo one between every two ranks.
void make_room_for_sockets(int ranks) {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  const rlim_t wanted = 1024 + 4 * static_cast<rlim_t>(ranks);
  files.rlim_cur = std::clamp(wanted, files.rlim_cur, files.rlim_max);
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

int run_rank(const Job& job, int rank, Descriptor listener, const Channel* supervisor,
             const RankBody& body) {
  quiet_libtorch();
  std::optional<TrialRunner> trials;
  if (job.backend == Backend::kNccl) trials.emplace(try_nccl);

  Member self = introduce(job, rank);
  Descriptor lifeline;
  if (job.plan.size > 1) {
    // The store's server writes to sockets whose reader may have died.
    std::signal(SIGPIPE, SIG_IGN);
    make_room_for_sockets(job.plan.size);
    lifeline = listen_on({job.plan.one_machine ? job.plan.meeting.host : "", 0});
    self.lifeline_port = local_endpoint(lifeline).port;
  }

  Joiner joiner(job.plan, self, std::move(listener));
  Joined joined;
  try {
    joined = joiner.join(Seconds(job.options.join_timeout_seconds));
  } catch (const std::exception& error) {
    const Verdict verdict{describe_failure(error)};
    announce(supervisor, verdict, joiner.speaks());
    exit_now(verdict.status);
  }
  self = joined.members[rank];
  hand_over_console(joined.members, self);

  const Gpu* gpu = gpu_of(job, rank);
  const auto activity = std::make_shared<Activity>(/*cpu_time_counts=*/gpu == nullptr);
  Watchdog watchdog(job.plan, rank, joined, Seconds(job.options.heartbeat_timeout_seconds),
                    activity, std::bind_front(announce, supervisor));
  // Outlives the try block: peers must hear of a failure before they see connections close.
  Connection connection;
  try {
    if (const auto problem = gpu ? incompatibility(*gpu, job.gpus.cuda) : std::nullopt) {
      throw RunError(*problem);
    }
    const ConnectionInfo info = connection_info(job, joined, self);
    take_share_of_cores(joined.members, self, info.local_size);
    if (trials) {
      activity->advance("trying NCCL", 0);
      settle_nccl(job, joined, info, *trials);
      trials.reset();
    }
    activity->advance("starting", 0);
    connection = connect_group(info, *activity);

    catch_stop_signals();
    const int status = body(*connection.group);
    connection.close();
    watchdog.finish();
    return status;
  } catch (const std::exception& error) {
    const int status = watchdog.fail(error);
    // A back end with a collective under way cannot be taken apart.
    if (job.plan.size > 1) exit_now(status);
    return status;
  }
}

}  // namespace fairtrain::distributed
