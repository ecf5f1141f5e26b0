#pragma once

#include <array>
#include <chrono>
#include <csignal>

#include <sys/types.h>

namespace fairtrain {

/// The signals that ask a run to save and stop.
inline constexpr std::array kStopSignals{SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU};

/// The exit status after a requested stop.
constexpr int exit_status_after(int signal) { return 128 + signal; }

/// From now on a stop signal only sets requested_stop(). A second Ctrl-C still ends the process.
/// A SIGHUP that is ignored, as under nohup, stays so.
void catch_stop_signals();

/// In a new child: a stop signal ends it until it catches them. An ignored SIGHUP stays ignored.
void release_stop_signals();

/// The first stop signal that was caught, or 0.
int requested_stop();

/// Hands a stop signal on to a child. It does not count as a Ctrl-C there, because the terminal
/// sends the child its own.
void forward_stop_signal(pid_t child, int signal);

/// SIGINTs closer together than this count as one: `timeout`, for example, signals a process and
/// then its group.
inline constexpr std::chrono::milliseconds kSameInterrupt{50};

}  // namespace fairtrain
