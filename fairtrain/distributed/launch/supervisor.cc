#include "fairtrain/distributed/launch/supervisor.h"

#include <algorithm>
#include <deque>

#include "fairtrain/base/log.h"
#include "fairtrain/base/stop_signal.h"
#include "fairtrain/distributed/join/record.h"
#include "fairtrain/distributed/watch/diagnosis.h"
#include "fairtrain/distributed/watch/verdict.h"

namespace fairtrain::distributed {
namespace {

/// Once one rank has ended, the others have this long to tell the other machines why and follow.
constexpr Seconds kTimeToFollow{5};

/// Holds back the signals that the supervisor waits for.
class HeldSignals {
 public:
  HeldSignals() {
    sigemptyset(&held_);
    sigaddset(&held_, SIGCHLD);
    for (const int signal : kStopSignals) {
      // Under nohup a hang-up stays ignored, here and in the ranks.
      struct sigaction inherited{};
      sigaction(signal, nullptr, &inherited);
      if (signal != SIGHUP || inherited.sa_handler != SIG_IGN) sigaddset(&held_, signal);
    }
    sigprocmask(SIG_BLOCK, &held_, &before_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;

  ~HeldSignals() {
    while (next(std::chrono::milliseconds(0)) > 0) continue;
    sigprocmask(SIG_SETMASK, &before_, nullptr);
  }

  /// Call in a forked rank. Stop signals then end that rank, until it installs its own handlers.
  void release() const {
    release_stop_signals();
    sigprocmask(SIG_UNBLOCK, &held_, nullptr);
  }

  /// The next signal; not positive if none comes within `patience`, which must be under a second.
  int next(std::chrono::nanoseconds patience, siginfo_t* origin = nullptr) const {
    const timespec timeout{.tv_nsec = patience.count()};
    return sigtimedwait(&held_, origin, &timeout);
  }

 private:
  sigset_t held_{};
  sigset_t before_{};
};

bool is_stop_signal(int signal) {
  return std::ranges::find(kStopSignals, signal) != kStopSignals.end();
}

class Supervisor {
 public:
  Supervisor(const Plan& plan, const HeldSignals& signals) : plan_(plan), signals_(signals) {}

  void start(const std::function<int(const Channel&)>& body) { ranks_.emplace_back(body); }

  /// Waits for the ranks to end. The verdict's message is empty if there is nothing to print.
  Verdict wait() {
    while (!std::ranges::all_of(ranks_, [](Child& rank) { return rank.exit().has_value(); })) {
      siginfo_t origin{};
      const int signal = signals_.next(std::chrono::milliseconds(50), &origin);
      if (is_stop_signal(signal)) pass_on(signal, origin.si_code == SI_QUEUE);
      inspect();
      if (stopped_by_ != 0 || (follow_ && follow_->passed())) break;
      if (verdict_ && plan_.runs_whole_job()) break;
    }
    inspect();
    for (Child& rank : ranks_) rank.kill();
    ranks_.clear();
    if (stopped_by_ != 0) return {{.status = exit_status_after(stopped_by_)}};
    return death_.value_or(verdict_.value_or(Verdict{{.status = status_}}));
  }

 private:
  /// Forwards a signal to the ranks. One that a sweep `forwarded` does not count as a Ctrl-C: the
  /// terminal sends this process its own.
  void pass_on(int signal, bool forwarded) {
    if (signal == SIGINT && !forwarded) {
      if (!first_interrupt_) first_interrupt_.emplace(kSameInterrupt);
      if (first_interrupt_->passed()) stopped_by_ = SIGINT;
    }
    for (Child& rank : ranks_) {
      if (!rank.exit()) forward_stop_signal(rank.pid(), signal);
    }
  }

  void inspect() {
    int number = plan_.first_rank;
    for (Child& rank : ranks_) {
      if (const std::optional<Exit>& exit = rank.exit()) note_exit(number, *exit);
      const std::optional<std::string> message = rank.channel().receive(Seconds(0));
      if (message && !verdict_) verdict_ = record::decode<Verdict>(*message);
      ++number;
    }
    if (verdict_ && !follow_) follow_.emplace(kTimeToFollow);
  }

  void note_exit(int rank, const Exit& exit) {
    if (!follow_) follow_.emplace(kTimeToFollow);
    if (status_ == 0) status_ = exit.status;
    if (is_stop_signal(exit.signal)) {
      stopped_by_ = exit.signal;
    } else if (exit.signal != 0 && !death_) {
      // The other ranks see only that it has gone, so this is the better account.
      death_ = run_failed(diagnose_death(fmt::format("rank {} on {}", rank, host_name()), exit));
      if (plan_.runs_whole_job()) follow_.emplace(Seconds(0));
    }
  }

  const Plan& plan_;
  const HeldSignals& signals_;
  std::deque<Child> ranks_;
  std::optional<Deadline> first_interrupt_;
  std::optional<Deadline> follow_;
  std::optional<Verdict> verdict_;
  std::optional<Verdict> death_;
  int stopped_by_ = 0;
  int status_ = 0;
};

}  // namespace

int supervise(const Plan& plan, const std::function<int(int, const Channel&)>& run_rank,
              const std::function<void()>& started) {
  const HeldSignals signals;
  Supervisor supervisor(plan, signals);
  for (int rank = plan.first_rank; rank < plan.first_rank + plan.ranks_here; ++rank) {
    supervisor.start([&](const Channel& parent) {
      signals.release();
      return run_rank(rank, parent);
    });
  }
  started();

  const Verdict verdict = supervisor.wait();
  if (!verdict.message.empty()) {
    // A rank that was killed has left its progress bar on the terminal's last line.
    log::print_error((isatty(STDERR_FILENO) != 0 ? "\r\x1b[K" : "") + verdict.message);
  }
  return verdict.status;
}

}  // namespace fairtrain::distributed
