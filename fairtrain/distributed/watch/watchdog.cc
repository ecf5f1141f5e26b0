#include "fairtrain/distributed/watch/watchdog.h"

#include <algorithm>
#include <atomic>

#include "fairtrain/base/log.h"
#include "fairtrain/distributed/watch/diagnosis.h"

namespace fairtrain::distributed {
namespace {

constexpr Seconds kTick{0.1};

/// A longer gap between ticks means that this process was suspended, as by Ctrl-Z or a scheduler,
/// most likely with the whole job. That time is nobody's fault.
constexpr Seconds kLongestTick{1};

/// A job that stands still is reported after this long, or after half the timeout if that is less.
constexpr Seconds kFirstWarning{30};
constexpr Seconds kWarningInterval{60};

constexpr Seconds kLifelinePatience{3};

/// A library's exception is often only the echo of a peer's death, which is then reported within
/// this time.
constexpr Seconds kEchoPatience{2};

/// Ends the process even if the log or the terminal blocks while it concludes.
constexpr unsigned kLastResortSeconds = 30;

std::atomic<Watchdog*> active{nullptr};

/// An exception that no thread catches, such as an error in NCCL's, is a failure like any other.
[[noreturn]] void on_terminate() {
  try {
    if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
  } catch (const std::exception& error) {
    if (Watchdog* watchdog = active.load()) exit_now(watchdog->fail(error));
    log::print_error(describe_failure(error).message);
  } catch (...) {
    std::abort();
  }
  std::abort();
}

/// Leaves the console to the verdict, and keeps a copy in the log's files.
void close_log(const Verdict& verdict) {
  log::set_status_line("");
  log::set_console(log::Console::kSilent);
  log::write(log::Level::kWarning, "fairtrain", verdict.message);
}

}  // namespace

void Watchdog::Stillness::observe(uint64_t latest, Seconds passed) {
  time = latest == count ? time + passed : Seconds(0);
  count = latest;
}

Watchdog::Watchdog(const Plan& plan, int rank, Joined joined, Seconds timeout,
                   std::shared_ptr<Activity> activity, Announce announce)
    : plan_(plan),
      rank_(rank),
      joined_(std::move(joined)),
      timeout_(timeout),
      activity_(std::move(activity)),
      announce_(std::move(announce)),
      parent_(getppid()),
      heartbeats_(plan.size) {
  if (plan_.size > 1) {
    board_.emplace(joined_.store, joined_.members[rank_], activity_);
    const Member& next = joined_.members[(rank_ + 1) % plan_.size];
    // A rank that reaches the store over loopback is on the store's machine.
    const std::string& host =
        is_loopback(next.address) ? joined_.store->address().endpoint.host : next.address;
    lifeline_ = dial({host, next.lifeline_port}, kLifelinePatience).socket;
  }
  thread_ = std::thread([this] { watch(); });
  active = this;
  std::set_terminate(on_terminate);
}

Watchdog::~Watchdog() {
  active = nullptr;
  stop_watching();
}

void Watchdog::finish() {
  activity_->finish();
  if (board_) board_->await_others();
  stop_watching();
  if (!board_) return;
  const StatusBoard::View view = look();
  if (const auto verdict = find_death(view)) exit_now(conclude(*verdict));
  board_->sign_off();
  board_->linger();
}

int Watchdog::fail(const std::exception& error) {
  Verdict verdict{describe_failure(error)};
  if (board_) {
    verdict.message += fmt::format("\n  from: {}, in {}", joined_.members[rank_].name(),
                                   describe(activity_->status()));
    if (dynamic_cast<const Error*>(&error) == nullptr) std::this_thread::sleep_for(kEchoPatience);
  }
  return conclude(verdict);
}

void Watchdog::watch() {
  for (;;) {
    const Clock::time_point before = Clock::now();
    {
      std::unique_lock lock(mutex_);
      if (wake_.wait_for(lock, kTick, [this] { return stopping_; })) return;
    }
    const Seconds passed = std::min<Seconds>(Clock::now() - before, kLongestTick);
    const StatusBoard::View view = look();
    std::optional<Verdict> verdict = find_death(view);
    if (!verdict) verdict = find_hang(view, passed);
    if (verdict) exit_now(conclude(*verdict));
    if (rank_ == 0) warn_of_slow_ranks(view);
  }
}

void Watchdog::stop_watching() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  if (thread_.joinable()) thread_.join();
}

StatusBoard::View Watchdog::look() {
  StatusBoard::View view =
      board_ ? board_->view() : StatusBoard::View{.statuses = std::vector<Status>(1)};
  view.statuses[rank_] = activity_->status();
  return view;
}

std::optional<Verdict> Watchdog::find_death(const StatusBoard::View& view) const {
  if (view.verdict) return view.verdict;
  if (std::ranges::all_of(view.statuses, &Status::finished)) return std::nullopt;
  if (plan_.launcher.is_parent && getppid() != parent_) {
    return run_failed({.what = fmt::format("{}, which started {}, has ended", plan_.launcher.name,
                                           joined_.members[rank_].name())});
  }
  if (view.lost) return run_failed(lost_store(view, /*silence=*/std::nullopt));

  const int next = (rank_ + 1) % plan_.size;
  if (lifeline_ && lifeline_.ready(POLLIN, Seconds(0))) {
    Problem problem = diagnose_death(joined_.members[next].name(), std::nullopt);
    problem.where = describe(view.statuses[next]);
    return run_failed(problem);
  }
  return std::nullopt;
}

std::optional<Verdict> Watchdog::find_hang(const StatusBoard::View& view, Seconds passed) {
  // While any rank advances, the others may rightly be waiting for it, as during a long save.
  uint64_t progress = 0;
  Seconds still{0};
  for (int rank = 0; rank < plan_.size; ++rank) {
    progress += view.statuses[rank].progress;
    heartbeats_[rank].observe(view.statuses[rank].heartbeat, passed);
    still = std::max(still, heartbeats_[rank].time);
  }
  work_.observe(progress, passed);
  if (board_) store_.observe(view.readings, passed);
  still = std::max(still, work_.time);

  const bool stops = timeout_ > Seconds(0);
  const Seconds limit = board_ ? std::max(timeout_, 5 * board_->period()) : timeout_;
  if (stops && still > limit) return run_failed(diagnose_hang(view, limit));

  const Seconds first = stops ? std::min(kFirstWarning, limit / 2) : kFirstWarning;
  if (still <= first) {
    next_warning_ = first;
  } else if (still > next_warning_) {
    warn_of_hang(view, std::max(first, next_warning_),
                 stops ? fmt::format("the job stops if this lasts for {:g} s", limit.count())
                       : "the job waits for ever, since heartbeat_timeout is off");
    next_warning_ += kWarningInterval;
  }
  return std::nullopt;
}

std::vector<int> Watchdog::silent_ranks(Seconds waited) const {
  std::vector<int> silent;
  for (int rank = 0; rank < plan_.size; ++rank) {
    // Work stops when a rank freezes, so either clock may run out first.
    if (heartbeats_[rank].time > waited / 2) silent.push_back(rank);
  }
  return silent;
}

Problem Watchdog::diagnose_hang(const StatusBoard::View& view, Seconds waited) const {
  if (store_.time > waited / 2) return lost_store(view, waited);
  const std::vector<int> silent = silent_ranks(waited);
  return silent.empty() ? diagnose_stall(joined_.members, view.statuses, waited)
                        : diagnose_silence(joined_.members, view.statuses, silent, waited);
}

/// The first rank that is not silent itself gives the warning.
void Watchdog::warn_of_hang(const StatusBoard::View& view, Seconds waited,
                            const std::string& outlook) const {
  const std::vector<int> silent = silent_ranks(waited);
  const auto silent_before = std::ranges::lower_bound(silent, rank_) - silent.begin();
  if (store_.time > waited / 2 ? !speaks_without_store() : silent_before < rank_) return;
  log::warn_without_waiting(fmt::format("{}\n  {}", diagnose_hang(view, waited).what, outlook));
}

Problem Watchdog::lost_store(const StatusBoard::View& view, std::optional<Seconds> silence) const {
  if (plan_.launcher.keeps_store || rank_ == 0) {
    return {.what = fmt::format("{} has lost contact with the job's store, in {}",
                                joined_.members[rank_].name(), describe(view.statuses[rank_])),
            .where = plan_.meeting.text(),
            .fix = "check the network, and the launcher's output on that machine"};
  }
  if (silence) return diagnose_silence(joined_.members, view.statuses, {0}, *silence);
  Problem problem = diagnose_death(joined_.members.front().name(), std::nullopt);
  problem.where = describe(view.statuses.front());
  return problem;
}

void Watchdog::warn_of_slow_ranks(const StatusBoard::View& view) {
  for (const SlowRank& slow : find_slow_ranks(view.statuses)) {
    if (!known_slow_.insert(slow.rank).second) continue;
    const Member& member = joined_.members[slow.rank];
    log::warn_without_waiting(fmt::format(
        "{} is steadily slower: it takes {:.1f} times as long as the others for the same work, "
        "and every update waits for it; look for heat or another program on its {}",
        member.name(), slow.ratio, member.device));
  }
}

/// With no store to settle it, the first rank of each console and host prints the error. The
/// store's own rank does not count, as it is the one in doubt.
bool Watchdog::speaks_without_store() const {
  const Member& self = joined_.members[rank_];
  return std::ranges::none_of(joined_.members, [&](const Member& other) {
    return other.rank < rank_ && other.console == self.console && other.host == self.host &&
           (other.rank > 0 || plan_.launcher.keeps_store);
  });
}

int Watchdog::conclude(const Verdict& own) {
  std::call_once(concluded_, [&] {
    alarm(kLastResortSeconds);
    const std::optional<Verdict> agreed = board_ ? board_->propose(own) : std::nullopt;
    const Verdict& verdict = agreed ? *agreed : own;
    status_ = verdict.status;
    close_log(verdict);
    announce_(verdict, agreed ? board_->sign_off() : speaks_without_store());
    if (agreed) board_->linger();
    alarm(0);
  });
  return status_;
}

}  // namespace fairtrain::distributed
