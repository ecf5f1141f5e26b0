#include "fairtrain/distributed/join/members.h"

#include <algorithm>
#include <map>

#include <fmt/ranges.h>

namespace fairtrain::distributed {
namespace {

void require_same_job(const std::vector<Member>& arrivals) {
  std::vector<Problem> problems;
  const auto compare = [&](const std::string& subject, auto field) {
    std::vector<RankValue> values;
    values.reserve(arrivals.size());
    for (const Member& member : arrivals) {
      values.push_back({member.rank, fmt::format("{}", member.*field)});
    }
    if (auto problem = disagreement(subject, std::move(values))) problems.push_back(*problem);
  };
  compare("the version of fairtrain", &Member::version);
  compare("distributed_training.distributed_world_size", &Member::size);
  compare("the back end and kind of device", &Member::backend);
  if (!problems.empty()) throw UserError::all(std::move(problems));
}

[[noreturn]] void fail_same_rank(const Member& first, const Member& second,
                                 const Endpoint& meeting) {
  throw UserError({
      .what = fmt::format("two processes claim rank {}: process {} on {} and process {} on {}",
                          first.rank, first.pid, first.host, second.pid, second.host),
      .where = meeting.text(),
      .fix = "set distributed_training.distributed_rank to each machine's first rank (0, 8, 16 "
             "with nprocs_per_node=8); if these are two jobs, give each its own port",
  });
}

void require_own_gpus(const Members& members) {
  std::map<std::string, const Member*> users;
  for (const Member& member : members) {
    if (member.exclusive_gpu.empty()) continue;
    const auto [entry, is_first] = users.emplace(member.exclusive_gpu, &member);
    if (is_first) continue;
    throw UserError({
        .what = fmt::format("rank {} and rank {} claim the same GPU, which NCCL does not allow",
                            entry->second->rank, member.rank),
        .where = fmt::format("{} on {}", member.device, member.host),
        .fix = "start one rank per GPU, and check CUDA_VISIBLE_DEVICES and "
               "distributed_training.device_id; to share a GPU for a test, set "
               "distributed_training.share_gpus=true",
    });
  }
}

}  // namespace

std::string Member::name() const { return fmt::format("rank {} on {}", rank, host); }

std::optional<Members> seat(const std::vector<Member>& arrivals, const Endpoint& meeting) {
  if (arrivals.empty()) return std::nullopt;
  // Whoever comes once the job is full is no part of it, and must not disturb it.
  const int size = arrivals.front().size;
  Members members(arrivals.begin(), arrivals.begin() + std::min<size_t>(size, arrivals.size()));
  std::ranges::stable_sort(members, {}, &Member::rank);

  const auto twin = std::ranges::adjacent_find(members, {}, &Member::rank);
  if (twin != members.end()) fail_same_rank(twin[0], twin[1], meeting);
  require_same_job(members);
  require_own_gpus(members);
  if (std::ssize(members) < size) return std::nullopt;
  return members;
}

std::string name_ranks(const std::vector<int>& ranks) {
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(ranks[first])
                                 : fmt::format("{}-{}", ranks[first], ranks[last]));
  }
  return fmt::format("{} {}", ranks.size() == 1 ? "rank" : "ranks", fmt::join(runs, ", "));
}

std::vector<std::pair<std::string, std::string>> group_ranks(std::vector<RankValue> values) {
  std::ranges::stable_sort(values, {}, &RankValue::rank);
  std::map<std::string, std::vector<int>> ranks_with;
  for (const auto& [rank, value] : values) ranks_with[value].push_back(rank);

  std::vector<std::pair<std::string, std::string>> groups;
  for (const RankValue& entry : values) {
    if (const auto ranks = ranks_with.extract(entry.value)) {
      groups.emplace_back(name_ranks(ranks.mapped()), entry.value);
    }
  }
  return groups;
}

std::optional<Problem> disagreement(const std::string& subject, std::vector<RankValue> values) {
  const auto groups = group_ranks(std::move(values));
  if (groups.size() < 2) return std::nullopt;
  std::string what = "the ranks differ in " + subject;
  for (const auto& [ranks, value] : groups) what += fmt::format("\n  {}: {}", ranks, value);
  return Problem{
      .what = std::move(what),
      .fix = "give every machine the same program, options and files",
  };
}

}  // namespace fairtrain::distributed
