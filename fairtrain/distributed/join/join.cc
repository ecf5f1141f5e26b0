#include "fairtrain/distributed/join/join.h"

#include <algorithm>
#include <future>
#include <mutex>

#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/distributed/join/record.h"

namespace fairtrain::distributed {
namespace {

constexpr Seconds kReportInterval{10};
constexpr Seconds kPollInterval{0.05};
constexpr Seconds kDialPatience{3};

/// How long whatever holds the port may take to prove itself a store. TCPStore's client looks up
/// names first, which takes up to 30 s where name servers are silent.
constexpr Seconds kGreetingPatience{90};
/// Rank 0 knows that the port is taken, and only asks whether by another rank 0.
constexpr Seconds kTakenPortPatience{3};
/// Rank 0 marks its store only after look-ups of its own.
constexpr Seconds kMarkerPatience{45};

/// Lets the other ranks read why the job will not start before the store ends with this process.
constexpr Seconds kLinger{1};

constexpr const char* kMarker = "served_by_rank_0";
constexpr const char* kArrivals = "arrivals";
constexpr const char* kGaveUp = "gave_up";
constexpr const char* kTickets = "tickets";
constexpr const char* kRound = "round";

/// A launcher's store outlives restarts, and so do the keys of earlier rounds. Each process draws
/// a ticket. Rank 0's names the round, and it keeps publishing the latest one drawn, so a rank
/// that sees its own ticket there knows that this rank 0 is alive.
struct Round {
  int64_t name = 0;
  int64_t latest_ticket = 0;

  static auto fields(auto& self) { return std::tie(self.name, self.latest_ticket); }
};

struct Complaint : Problem {
  static auto fields(auto& self) { return std::tie(self.what, self.where, self.fix); }
};

Problem port_taken(const Endpoint& meeting, std::string_view holder) {
  return {.what = fmt::format("port {} is already in use by {}", meeting.port, holder),
          .where = meeting.text(),
          .fix = fmt::format("end that program (ss -ltnp 'sport = :{}' names it), or give every "
                             "rank another port in distributed_init_method, distributed_port or "
                             "MASTER_PORT",
                             meeting.port)};
}

/// The error for a port on which something listens but does not answer in time.
Problem no_answer(const Endpoint& meeting) {
  Problem problem = port_taken(meeting, "another program, or rank 0 or a name server is stuck");
  problem.what = "what listens does not answer as rank 0 would: either " + problem.what;
  problem.fix = "read rank 0's output and check /etc/resolv.conf; else " + problem.fix;
  return problem;
}

}  // namespace

/// How far a rank has come.
struct JoinProgress {
  enum class Stage { kDialling, kGreeting, kWaiting } stage = Stage::kDialling;
  Clock::time_point since = Clock::now();
  std::string dial_failure = "no answer";
  std::vector<Member> arrivals;
  std::optional<Problem> giving_up;
};

/// The store can block for ever, so a thread of its own talks to it. That thread shares this
/// object, because it is left behind when time runs out.
struct Joiner::Attempt {
  Attempt(Plan job, Member member, Descriptor socket)
      : plan(std::move(job)),
        self(std::move(member)),
        listener(std::move(socket)),
        serves(static_cast<bool>(listener)) {}

  Joined run() {
    if (serves) {
      server = serve_store(std::move(listener));
      server->set(kMarker, "yes");
    }
    Member introduction = self;
    Dialled answer = dial_until_answered();
    introduction.address = local_endpoint(answer.socket).host;
    answer.socket.reset();
    const std::shared_ptr<Store> store = greet(answer.peer);
    try {
      return arrive(store, introduction);
    } catch (const Error&) {
      throw;
    } catch (const std::exception&) {
      throw RunError(
          {.what = fmt::format("{} went away before every rank had joined; {}",
                               plan.launcher.keeps_store ? "the launcher" : "rank 0", attendance()),
           .where = plan.meeting.text(),
           .fix = "its own output says why"});
    }
  }

  Dialled dial_until_answered() {
    for (;;) {
      Dialled dialled = dial(plan.meeting, kDialPatience);
      if (dialled.socket) return dialled;
      update([&](JoinProgress& now) { now.dial_failure = dialled.failure; });
      if (const auto problem = snapshot().giving_up) throw RunError(*problem);
      std::this_thread::sleep_for(4 * kPollInterval);
    }
  }

  std::shared_ptr<Store> greet(const Endpoint& address) {
    enter(JoinProgress::Stage::kGreeting);
    try {
      std::shared_ptr<Store> store = connect_store(address);
      // Another PyTorch job's store would answer too. Nothing is written until it is known as ours.
      if (plan.launcher.keeps_store ||
          wait_until(kMarkerPatience, [&] { return !store->get(kMarker).empty(); })) {
        enter(JoinProgress::Stage::kWaiting);
        return store;
      }
    } catch (const std::exception&) {
      throw RunError(no_answer(plan.meeting));
    }
    throw RunError(port_taken(plan.meeting, "another program, which looks like a PyTorch job"));
  }

  Joined arrive(const std::shared_ptr<Store>& root, const Member& introduction) {
    const bool in_rounds = plan.launcher.keeps_store;
    const int64_t round = in_rounds ? find_round(*root) : 0;
    const std::shared_ptr<Store> store = root->under(std::to_string(round));
    store->append(kArrivals, record::encode(introduction));
    for (;;) {
      if (in_rounds && self.rank == 0) {
        root->set(kRound, record::encode(Round{round, root->add(kTickets, 0)}));
      }
      const auto arrivals = record::decode_all<Member>(store->get(kArrivals));
      update([&](JoinProgress& now) { now.arrivals = arrivals; });
      if (const auto theirs = record::decode<Complaint>(store->get(kGaveUp)))
        throw RunError(*theirs);
      if (std::optional<Members> members = seat(arrivals, plan.meeting)) {
        require_own_seat(*members);
        return {std::move(*members), store, server};
      }
      if (const auto problem = snapshot().giving_up) {
        store->set(kGaveUp, record::encode(Complaint{*problem}));
        throw RunError(*problem);
      }
      // Every rank reads all arrivals, so a large job must ask less often.
      std::this_thread::sleep_for(kPollInterval * std::max(1, self.size / 16));
    }
  }

  int64_t find_round(Store& root) {
    const int64_t ticket = root.add(kTickets, 1);
    if (self.rank == 0) return ticket;
    for (;;) {
      const auto round = record::decode<Round>(root.get(kRound));
      if (round && round->latest_ticket >= ticket) return round->name;
      if (const auto problem = snapshot().giving_up) throw RunError(*problem);
      std::this_thread::sleep_for(kPollInterval);
    }
  }

  void require_own_seat(const Members& members) {
    if (self.rank < std::ssize(members) && members[self.rank].nonce == self.nonce) return;
    update([](JoinProgress& now) { now.arrivals.clear(); });
    const Member& holder = members[self.rank < std::ssize(members) ? self.rank : 0];
    Problem problem = port_taken(
        plan.meeting, fmt::format("a job that has all its ranks; its rank {} is process {} on {}",
                                  holder.rank, holder.pid, holder.host));
    problem.fix =
        "if this command is part of that job, correct distributed_rank; else " + problem.fix;
    throw RunError(problem);
  }

  /// Who has joined and who is missing.
  std::string attendance() {
    const JoinProgress now = snapshot();
    if (now.stage == JoinProgress::Stage::kDialling) {
      return fmt::format("{}nothing listens at {} ({})", serves ? "" : "missing: rank 0, since ",
                         plan.meeting.text(), now.dial_failure);
    }
    if (now.stage == JoinProgress::Stage::kGreeting) {
      return fmt::format("missing: rank 0; what listens at {} does not answer",
                         plan.meeting.text());
    }
    if (now.arrivals.empty()) return "missing: rank 0";

    std::vector<RankValue> hosts;
    std::vector<int> missing(self.size);
    for (int rank = 0; rank < self.size; ++rank) missing[rank] = rank;
    for (const Member& member : now.arrivals) {
      hosts.push_back({member.rank, member.host});
      std::erase(missing, member.rank);
    }
    std::vector<std::string> joined;
    for (const auto& [ranks, host] : group_ranks(hosts)) {
      joined.push_back(fmt::format("{} on {}", ranks, host));
    }
    return fmt::format("joined: {}; missing: {}", fmt::join(joined, ", "), name_ranks(missing));
  }

  /// Why waiting longer is pointless, if it is.
  std::optional<Problem> reason_to_give_up(Seconds waited, Seconds timeout) {
    const JoinProgress now = snapshot();
    const bool port_was_taken = self.rank == 0 && !serves && !plan.launcher.keeps_store;
    const bool unanswered = now.stage == JoinProgress::Stage::kGreeting;
    if (port_was_taken && now.stage != JoinProgress::Stage::kWaiting &&
        waited > std::min(timeout, kTakenPortPatience)) {
      return port_taken(plan.meeting, "another program");
    }
    if (unanswered && !serves &&
        (waited > timeout || Clock::now() - now.since > kGreetingPatience)) {
      return no_answer(plan.meeting);
    }
    if (waited <= timeout) return std::nullopt;
    return Problem{.what = fmt::format("not every rank joined within {:g} s; {}", timeout.count(),
                                       attendance()),
                   .where = plan.meeting.text(),
                   .fix = likely_causes(now)};
  }

  std::string likely_causes(const JoinProgress& now) const {
    if (serves && now.stage == JoinProgress::Stage::kDialling) {
      return fmt::format(
          "this is rank 0, so the address must lead to this machine, {}; on the "
          "other machines set distributed_training.distributed_rank",
          self.host);
    }
    std::vector<std::string> causes{
        "they were never started, or failed at the start: read their output",
        "they were given another address or port",
        ("distributed_world_size counts more ranks than were started; each command starts "
         "nprocs_per_node of them, from distributed_rank on"),
        plan.one_machine ? "they run on another machine, from which a loopback address is no use"
                         : fmt::format("a firewall blocks port {}, or the host name leads "
                                       "elsewhere from their machine",
                                       plan.meeting.port),
        "they are only slow to start: raise distributed_training.join_timeout"};
    return fmt::format("see which of these holds for the missing ranks:\n    - {}",
                       fmt::join(causes, "\n    - "));
  }

  void enter(JoinProgress::Stage stage) {
    update([&](JoinProgress& now) { now = {.stage = stage, .giving_up = now.giving_up}; });
  }

  void update(const std::function<void(JoinProgress&)>& change) {
    const std::scoped_lock lock(mutex);
    change(progress);
  }

  JoinProgress snapshot() {
    const std::scoped_lock lock(mutex);
    return progress;
  }

  const Plan plan;
  const Member self;
  Descriptor listener;
  const bool serves;
  std::shared_ptr<Store> server;
  std::mutex mutex;
  JoinProgress progress;
};

Joiner::Joiner(const Plan& plan, Member self, Descriptor listener)
    : attempt_(std::make_shared<Attempt>(plan, std::move(self), std::move(listener))) {}

Joined Joiner::join(Seconds timeout) {
  if (attempt_->self.size == 1) return {.members = {attempt_->self}};

  std::packaged_task<Joined()> task([attempt = attempt_] { return attempt->run(); });
  std::future<Joined> result = task.get_future();
  std::thread(std::move(task)).detach();

  const Clock::time_point start = Clock::now();
  Seconds next_report = kReportInterval;
  try {
    while (result.wait_for(kPollInterval) != std::future_status::ready) {
      const Seconds waited = Clock::now() - start;
      if (const auto problem = attempt_->reason_to_give_up(waited, timeout)) {
        attempt_->update([&](JoinProgress& now) { now.giving_up = problem; });
        if (result.wait_for(kLinger) != std::future_status::ready) throw RunError(*problem);
      } else if (waited >= next_report) {
        const bool first_here = attempt_->self.rank == attempt_->plan.first_rank;
        if (speaks() && (first_here || !attempt_->snapshot().arrivals.empty())) {
          log::notice("waiting for ranks, {:g} s of {:g}; {}", next_report.count(), timeout.count(),
                      attempt_->attendance());
        }
        next_report += kReportInterval;
      }
    }
    return result.get();
  } catch (const Error&) {
    if (attempt_->serves) std::this_thread::sleep_for(kLinger);
    throw;
  }
}

bool Joiner::speaks() const {
  const Member& self = attempt_->self;
  const std::vector<Member> arrivals = attempt_->snapshot().arrivals;
  const auto first = std::ranges::find(arrivals, self.console, &Member::console);
  return first == arrivals.end() || first->nonce == self.nonce;
}

}  // namespace fairtrain::distributed
