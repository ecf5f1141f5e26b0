#include "fairtrain/distributed/watch/diagnosis.h"

#include <algorithm>
#include <csignal>

#include <fmt/ranges.h>

namespace fairtrain::distributed {
namespace {

constexpr double kSlowRatio = 1.3;

constexpr const char* kRaiseTimeout =
    "if it is only slow, raise distributed_training.heartbeat_timeout";

std::string name_with_hosts(const Members& members, const std::vector<int>& ranks) {
  std::vector<RankValue> hosts;
  hosts.reserve(ranks.size());
  for (const int rank : ranks) hosts.push_back({rank, members[rank].host});
  std::vector<std::string> parts;
  for (const auto& [names, host] : group_ranks(hosts)) {
    parts.push_back(fmt::format("{} on {}", names, host));
  }
  return fmt::format("{}", fmt::join(parts, " and "));
}

/// A line for each set of ranks that do the same on one host.
std::string tabulate(const Members& members, const std::vector<Status>& statuses) {
  if (members.size() == 1) return "";
  std::vector<RankValue> states;
  states.reserve(members.size());
  for (const Member& member : members) {
    states.push_back({member.rank, member.host + ": " + describe(statuses[member.rank])});
  }
  std::string table;
  for (const auto& [ranks, state] : group_ranks(states)) {
    table += fmt::format("\n  {} on {}", ranks, state);
  }
  return table;
}

template <class Predicate>
std::vector<int> ranks_where(const std::vector<Status>& statuses, const Predicate& holds) {
  std::vector<int> ranks;
  for (int rank = 0; rank < std::ssize(statuses); ++rank) {
    if (holds(statuses[rank])) ranks.push_back(rank);
  }
  return ranks;
}

bool is_reading(const Status& status) { return status.phase.starts_with("reading"); }

/// The ranks that the others wait for. Empty if all wait for each other.
std::vector<int> find_laggards(const std::vector<Status>& statuses) {
  // Phases mislead: Reducer waits inside backward, and a GPU rank wherever it next synchronises.
  // But a rank that has entered fewer collectives than another is one that is waited for.
  const auto [least, most] = std::ranges::minmax(statuses, {}, &Status::collectives);
  if (least.collectives < most.collectives) {
    return ranks_where(statuses, [fewest = least.collectives](const Status& status) {
      return status.collectives == fewest;
    });
  }
  if (std::ranges::any_of(statuses, is_reading)) return ranks_where(statuses, is_reading);
  return ranks_where(statuses, [&](const Status& status) {
    const bool exchanging = statuses.size() > 1 && status.phase.starts_with("exchanging");
    return status.waits_in.empty() && !status.finished && !exchanging;
  });
}

}  // namespace

std::string describe(const Status& status) {
  return fmt::format("{}, update {}{}", status.finished ? "finished" : status.phase, status.update,
                     status.waits_in.empty() ? "" : " (waiting in " + status.waits_in + ")");
}

Problem diagnose_stall(const Members& members, const std::vector<Status>& statuses,
                       Seconds waited) {
  const std::vector<int> laggards = find_laggards(statuses);
  if (laggards.empty()) {
    return {.what = fmt::format("the ranks have waited for each other for {:g} s, so data does not "
                                "pass between them{}",
                                waited.count(), tabulate(members, statuses)),
            .fix =
                "run fairtrain-doctor the same way; let the firewall pass every TCP port "
                "between the machines; name the right interface in NCCL_SOCKET_IFNAME or "
                "GLOO_SOCKET_IFNAME; look for Xid errors in dmesg"};
  }
  const Status& status = statuses[laggards.front()];
  return {
      .what = fmt::format("{} {} stuck: no progress for {:g} s in {}{}",
                          name_with_hosts(members, laggards), laggards.size() == 1 ? "is" : "are",
                          waited.count(), describe(status), tabulate(members, statuses)),
      .fix = fmt::format("check {} on that machine; {}",
                         is_reading(status) ? "the file system that holds the data"
                                            : "the disks, the memory and the GPU (dmesg)",
                         kRaiseTimeout)};
}

Problem diagnose_silence(const Members& members, const std::vector<Status>& statuses,
                         const std::vector<int>& silent, Seconds waited) {
  return {.what = fmt::format("no heartbeat from {} for {:g} s: frozen, or cut off by the "
                              "network. The last that was known:{}",
                              name_with_hosts(members, silent), waited.count(),
                              tabulate(members, statuses)),
          .fix = fmt::format("check that the machine is up and reachable, and that the process is "
                             "neither stopped nor swapping; {}",
                             kRaiseTimeout)};
}

Problem diagnose_death(const std::string& name, const std::optional<Exit>& exit) {
  if (exit && exit->signal != SIGKILL) {
    return {.what = fmt::format("{} {}", name, exit->describe()),
            .fix = exit->signal == SIGBUS
                       ? "check that /dev/shm is not full and that no input file was cut short"
                       : "unless someone sent that signal, this is a fault in fairtrain or a "
                         "library: please report it with the log"};
  }
  return {.what = fmt::format("{} {}", name, exit ? exit->describe() : "was killed or crashed"),
          .fix =
              "unless a person or the scheduler did that, the machine probably ran out of "
              "memory (dmesg says so): lower dataset.max_tokens or run fewer ranks on it"};
}

std::vector<SlowRank> find_slow_ranks(const std::vector<Status>& statuses) {
  std::vector<double> paces;
  for (const Status& status : statuses) {
    if (status.pace > 0) paces.push_back(status.pace);
  }
  std::vector<SlowRank> slow;
  if (paces.empty()) return slow;
  std::ranges::sort(paces);
  // The lower median, so that the slow one of two ranks is not its own measure.
  const double usual = paces[(paces.size() - 1) / 2];
  for (int rank = 0; rank < std::ssize(statuses); ++rank) {
    const double ratio = statuses[rank].pace / usual;
    if (ratio > kSlowRatio) slow.push_back({rank, ratio});
  }
  return slow;
}

}  // namespace fairtrain::distributed
