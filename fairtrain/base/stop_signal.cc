#include "fairtrain/base/stop_signal.h"

#include <atomic>

#include "fairtrain/base/deadline.h"

namespace fairtrain {
namespace {

std::atomic<int> requested{0};
std::atomic<Clock::time_point> first_interrupt{};
static_assert(decltype(first_interrupt)::is_always_lock_free, "a signal handler cannot lock");

bool is_second_interrupt() {
  const Clock::time_point now = Clock::now();
  Clock::time_point first{};
  return !first_interrupt.compare_exchange_strong(first, now) && now - first > kSameInterrupt;
}

void on_stop_signal(int signal, siginfo_t* origin, void* /*context*/) {
  int none = 0;
  requested.compare_exchange_strong(none, signal);
  if (signal == SIGINT && origin->si_code != SI_QUEUE && is_second_interrupt()) {
    std::signal(SIGINT, SIG_DFL);
    std::raise(SIGINT);
  }
}

bool is_heeded(int signal) {
  struct sigaction present{};
  sigaction(signal, nullptr, &present);
  return signal != SIGHUP || present.sa_handler != SIG_IGN;
}

}  // namespace

void catch_stop_signals() {
  struct sigaction action{};
  action.sa_sigaction = on_stop_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int signal : kStopSignals) {
    if (is_heeded(signal)) sigaction(signal, &action, nullptr);
  }
}

void release_stop_signals() {
  for (const int signal : kStopSignals) {
    if (is_heeded(signal)) std::signal(signal, SIG_DFL);
  }
}

int requested_stop() { return requested.load(); }

void forward_stop_signal(pid_t child, int signal) { sigqueue(child, signal, {}); }

}  // namespace fairtrain
