#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/base/descriptor.h"

namespace fairtrain {

/// Whole, non-empty messages between a process and its child.
class Channel {
 public:
  Channel() = default;
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  /// In a program that a Child started, returns the channel to its parent. From then on the program
  /// dies when the parent does.
  static Channel to_parent();

  /// Cuts a message after 100 kB. Does nothing if the other side has gone.
  void send(std::string_view message) const;

  /// The next message, if one comes within `patience`.
  std::optional<std::string> receive(Seconds patience) const;

 private:
  Descriptor socket_;
};

/// How a process ended: by a signal, or else with a status.
struct Exit {
  int signal = 0;
  int status = 0;

  /// "was killed by SIGKILL" or "exited with status 3".
  std::string describe() const;
};

/// A process that never outlives this object, nor the calling thread.
class Child {
 public:
  /// A forked copy of this process, which must have only one thread. `body` gets its end of the
  /// channel and returns the exit status. Throws RunError.
  explicit Child(const std::function<int(const Channel&)>& body);
  /// A program, whose output is discarded. It must call Channel::to_parent(). This process may have
  /// threads and use CUDA. Throws RunError.
  explicit Child(std::vector<std::string> argv);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  const Channel& channel() const { return channel_; }

  /// How the process ended; empty while it runs.
  const std::optional<Exit>& exit();

  /// Sends SIGKILL unless it has ended. Does not wait.
  void kill();

 private:
  pid_t pid_ = 0;
  Channel channel_;
  std::optional<Exit> exit_;
};

/// Runs another program to its end, and returns its exit status as a shell would. It gets SIGTERM
/// if this process dies. Any thread may call. Throws RunError if it cannot start.
/// With `last_errors`, the end of what it writes to stderr is also kept there.
int run_program(std::vector<std::string> argv, std::string* last_errors = nullptr);

/// Ends this process at once, without waiting for its other threads or running destructors.
[[noreturn]] void exit_now(int status);

}  // namespace fairtrain
