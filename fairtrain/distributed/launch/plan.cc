#include "fairtrain/distributed/launch/plan.h"

#include <algorithm>
#include <charconv>

#include "fairtrain/base/counted.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/machine.h"

namespace fairtrain::distributed {
namespace {

constexpr const char* kInitMethod = "distributed_training.distributed_init_method";
constexpr int kLastPort = 65535;

/// The address of `distributed_init_method`, or none if it leaves that to the environment.
std::optional<Endpoint> configured_address(const LaunchOptions& options) {
  const std::string method = options.init_method.value_or("");
  if (method.empty() || method == "env://") return std::nullopt;

  constexpr std::string_view kScheme = "tcp://";
  const size_t colon = method.rfind(':');
  Endpoint address;
  if (method.starts_with(kScheme) && colon > kScheme.size()) {
    address.host = method.substr(kScheme.size(), colon - kScheme.size());
    std::erase_if(address.host, [](char c) { return c == '[' || c == ']'; });
    const auto parsed = std::from_chars(&method[colon + 1], &method[method.size()], address.port);
    if (*parsed.ptr == '\0' && address.port > 0 && address.port <= kLastPort) return address;
  }
  throw UserError({
      .what = fmt::format("cannot use '{}' as the place where ranks meet", method),
      .where = kInitMethod,
      .fix = "write tcp://HOST:PORT, with the host of rank 0 and a free port from 1024 to 65535",
  });
}

[[noreturn]] void fail_without_address(std::string what) {
  throw UserError({
      .what = std::move(what),
      .fix = fmt::format("give every rank +{}=tcp://HOST:PORT with the host of rank 0; under a "
                         "launcher, MASTER_ADDR and MASTER_PORT in the environment do too",
                         kInitMethod),
  });
}

int requested_size(const LaunchOptions& options, int gpus) {
  return static_cast<int>(options.world_size.value_or(std::max(1, gpus)));
}

/// The whole job runs here, on as many of the ranks asked for as there is room for.
Plan plan_lone_machine(const LaunchOptions& options, int gpus, const RankLimit& limit) {
  Plan plan;
  plan.planned_size = plan.size = requested_size(options, gpus);
  std::string reason;
  const auto limit_to = [&](int64_t most, std::string why) {
    if (most >= plan.size) return;
    plan.size = static_cast<int>(most);
    reason = std::move(why);
  };
  if (options.no_spawn) limit_to(1, "distributed_no_spawn is set");
  if (const auto& count = options.nprocs_per_node) {
    limit_to(*count, fmt::format("nprocs_per_node is {} and no other machine is named", *count));
  }
  if (gpus > 0 && !options.share_gpus) {
    limit_to(gpus, fmt::format("this machine has {}", counted(gpus, "GPU")));
  }
  limit_to(limit.ranks, limit.reason);
  if (!reason.empty() && options.world_size) {
    plan.notices.push_back(fmt::format(
        "distributed_world_size is {0}, but {1}: running on {2} and accumulating more, so that "
        "the updates are those of {0} ranks",
        plan.planned_size, reason, plan.size));
  } else {
    plan.planned_size = plan.size;
  }
  plan.ranks_here = plan.size;
  plan.meeting = configured_address(options).value_or(
      Endpoint{kLoopback, static_cast<int>(std::max<int64_t>(options.port, 0))});
  return plan;
}

/// Other commands run the rest of the job.
Plan plan_one_of_several(const LaunchOptions& options, const Endpoint& address, int gpus) {
  Plan plan{.one_machine = is_loopback(address.host), .meeting = address};
  plan.planned_size = plan.size = requested_size(options, gpus);
  plan.first_rank = static_cast<int>(options.rank);
  const int left = std::max(1, plan.size - plan.first_rank);
  if (options.no_spawn) {
    plan.ranks_here = 1;
  } else if (options.nprocs_per_node) {
    plan.ranks_here = std::min(static_cast<int>(*options.nprocs_per_node), plan.size);
  } else if (gpus > 0) {
    plan.ranks_here = std::min(gpus, left);
  } else {
    plan.ranks_here = plan.one_machine ? left : 1;
  }
  return plan;
}

Plan plan_without_launcher(const LaunchOptions& options, int gpus, const RankLimit& limit) {
  if (options.init_method == "env://") {
    fail_without_address(
        "distributed_init_method is env://, but no launcher has set RANK and WORLD_SIZE");
  }
  const std::optional<Endpoint> address = configured_address(options);
  const int size = requested_size(options, gpus);
  if (!address && options.rank > 0 && options.rank < size) {
    fail_without_address(
        fmt::format("distributed_rank is {}, but nothing says where rank 0 is", options.rank));
  }
  const bool expects_others =
      address && (options.no_spawn || (options.nprocs_per_node ? *options.nprocs_per_node < size
                                                               : !is_loopback(address->host)));
  const bool lone = options.rank == 0 && !expects_others;
  Plan plan = lone ? plan_lone_machine(options, gpus, limit)
                   : plan_one_of_several(options, address.value_or(Endpoint{}), gpus);
  plan.launcher.name = plan.runs_whole_job() ? "none" : "one command per machine";
  return plan;
}

int ranks_per_task(const LaunchOptions& options, const Launcher& launcher, int gpus) {
  if (!launcher.task_per_machine || options.no_spawn) return 1;
  int64_t ranks = options.nprocs_per_node.value_or(std::max(1, gpus));
  if (options.world_size && *options.world_size % launcher.tasks == 0) {
    const int64_t even_share = *options.world_size / launcher.tasks;
    const bool bounded = options.nprocs_per_node || (gpus > 0 && !options.share_gpus);
    ranks = bounded ? std::min(ranks, even_share) : even_share;
  }
  return static_cast<int>(ranks);
}

Endpoint meeting_under(const Launcher& launcher, const LaunchOptions& options) {
  // A launcher that names both has chosen them for this very job, and a config may be any age.
  if (!launcher.host.empty() && launcher.port) return {launcher.host, *launcher.port};
  if (const auto address = configured_address(options)) return *address;

  const std::string host = launcher.one_machine ? kLoopback : launcher.host;
  const int port = options.port > 0 ? static_cast<int>(options.port)
                                    : launcher.port.value_or(launcher.spare_port.value_or(0));
  if (host.empty() || port == 0) {
    fail_without_address(
        fmt::format("the launcher ({}) does not say where rank 0 is", launcher.name));
  }
  return {host, port};
}

Plan plan_under(const Launcher& launcher, const LaunchOptions& options, int gpus) {
  Plan plan{.launcher = launcher};
  plan.ranks_here = ranks_per_task(options, launcher, gpus);
  plan.planned_size = plan.size = launcher.tasks * plan.ranks_here;
  plan.first_rank = launcher.task * plan.ranks_here;
  plan.first_local_rank = launcher.local_task;
  if (plan.size > 1) {
    plan.meeting = meeting_under(launcher, options);
    // A launcher's own store listens on every interface, whatever its first machine calls itself.
    plan.one_machine =
        launcher.one_machine || (is_loopback(plan.meeting.host) && !launcher.keeps_store);
    if (plan.meeting.port < 1 || plan.meeting.port > kLastPort) {
      throw UserError({.what = fmt::format("MASTER_PORT is {}", plan.meeting.port),
                       .where = "the environment",
                       .fix = "choose a free port from 1024 to 65535"});
    }
  }
  if (options.world_size && *options.world_size != plan.size) {
    plan.notices.push_back(fmt::format(
        "distributed_world_size is {}, but the launcher ({}) makes it {}, and the launcher wins; "
        "scale optimization.update_freq to keep the data per update",
        *options.world_size, launcher.name, plan.size));
  } else if (!options.world_size && (plan.size == 1 || plan.one_machine) && plan.size < gpus) {
    plan.notices.push_back(
        fmt::format("this machine has {} GPUs, but the launcher ({}) makes only {} rank(s), so the "
                    "others stay idle",
                    gpus, launcher.name, plan.size));
  }
  return plan;
}

void require_ranks_inside(const Plan& plan, bool launched) {
  const int last = plan.first_rank + plan.ranks_here - 1;
  if (last < plan.size) return;
  throw UserError({
      .what = fmt::format("rank {} is outside the world size of {}", last, plan.size),
      .where = launched ? "the launcher's variables"
                        : fmt::format("distributed_training.distributed_rank={}, with {} rank(s) "
                                      "to start here",
                                      plan.first_rank, plan.ranks_here),
      .fix = "ranks count from 0, distributed_rank is a machine's first rank, and "
             "distributed_world_size counts the ranks of all machines",
  });
}

}  // namespace

RankLimit limit_for_cpu(int cores, int64_t free_bytes, int64_t state_bytes, bool insisted) {
  // If the user asked for this many ranks, each only has to fit. Otherwise each gets room for its
  // activations too.
  constexpr int64_t kMebibyte = 1 << 20;
  const int64_t each = insisted ? state_bytes + 16 * kMebibyte : 2 * state_bytes + 256 * kMebibyte;
  const int64_t by_memory = std::max<int64_t>(free_bytes / each, 1);
  if (!insisted && cores <= by_memory) {
    return {cores, fmt::format("this machine has {}", counted(cores, "core"))};
  }
  return {by_memory, fmt::format("this machine has {} free, and a rank needs {}",
                                 describe_bytes(free_bytes), describe_bytes(each))};
}

Plan make_plan(const LaunchOptions& options, const std::optional<Launcher>& launcher, int gpus,
               const RankLimit& limit) {
  // srun with a single task, as in an interactive shell, has only provided the machine.
  const bool launched = launcher && !(launcher->task_per_machine && launcher->tasks == 1);
  Plan plan =
      launched ? plan_under(*launcher, options, gpus) : plan_without_launcher(options, gpus, limit);
  if (launcher && !launched) plan.launcher.name = launcher->name;
  require_ranks_inside(plan, launched);

  plan.one_machine = plan.one_machine || plan.runs_whole_job();
  const bool keep_host = plan.meeting.host != "localhost" && is_loopback(plan.meeting.host);
  if (plan.one_machine && !keep_host) plan.meeting.host = kLoopback;
  return plan;
}

}  // namespace fairtrain::distributed
