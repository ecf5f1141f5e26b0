#include "fairtrain/base/child.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/stop_signal.h"

namespace fairtrain {
namespace {

/// Fits a socket's default buffer, so that sending does not wait for the reader.
constexpr size_t kLongestMessage = 100'000;

/// A process in a hung driver or file system outlasts even SIGKILL.
constexpr Seconds kTimeToDie{10};

[[noreturn]] void fail_to_start() {
  throw RunError({
      .what = fmt::format("cannot start a process: {}", std::strerror(errno)),
      .fix = "use fewer ranks, or raise the limits on processes and open files (ulimit -u, -n)",
  });
}

std::string signal_name(int signal) {
  switch (signal) {
    case SIGKILL:
      return "SIGKILL";
    case SIGSEGV:
      return "SIGSEGV";
    case SIGBUS:
      return "SIGBUS";
    case SIGABRT:
      return "SIGABRT";
    default:
      return fmt::format("signal {} ({})", signal, strsignal(signal));
  }
}

std::pair<Descriptor, Descriptor> connected_sockets() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_to_start();
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

/// Copies a child's stderr from `pipe` to ours until the child has ended, and returns the last of
/// it.
std::string pass_on_errors(const Descriptor& pipe, pid_t child) {
  std::string kept;
  std::array<char, 4096> block{};
  // The pipe may outlast the child, since a rank that is stuck in a driver holds it open.
  for (bool ended = false;;) {
    if (pipe.ready(POLLIN, Seconds(ended ? 0 : 0.2))) {
      const ssize_t size = read(pipe.get(), block.data(), block.size());
      if (size <= 0) return kept;
      std::fwrite(block.data(), 1, size, stderr);
      kept.append(block.data(), size);
      kept.erase(0, kept.size() - std::min(kept.size(), kLongestMessage));
    } else if (ended) {
      return kept;
    } else {
      siginfo_t state{};
      ended = waitid(P_PID, child, &state, WEXITED | WNOHANG | WNOWAIT) != 0 || state.si_pid != 0;
    }
  }
}

/// Pointers into `argv`, as exec takes them.
std::vector<char*> words_of(std::vector<std::string>& argv) {
  std::vector<char*> words;
  for (std::string& word : argv) words.push_back(word.data());
  words.push_back(nullptr);
  return words;
}

}  // namespace

Channel Channel::to_parent() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Descriptor socket(STDIN_FILENO);
  // With no events asked for, only a hang-up counts: the parent died while this program loaded.
  if (socket.ready(0, Seconds(0))) exit_now(kExitRunFailed);
  return Channel(std::move(socket));
}

void Channel::send(std::string_view message) const {
  message = message.substr(0, kLongestMessage);
  ::send(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL);
}

std::optional<std::string> Channel::receive(Seconds patience) const {
  if (!socket_.ready(POLLIN, patience)) return std::nullopt;
  std::string message(kLongestMessage, '\0');
  const ssize_t size = recv(socket_.get(), message.data(), message.size(), MSG_DONTWAIT);
  if (size <= 0) return std::nullopt;
  message.resize(size);
  return message;
}

std::string Exit::describe() const {
  return signal != 0 ? "was killed by " + signal_name(signal)
                     : fmt::format("exited with status {}", status);
}

Child::Child(const std::function<int(const Channel&)>& body) {
  auto [ours, theirs] = connected_sockets();

  // An inherited SIG_IGN would discard exit statuses, and buffered output would appear twice.
  std::signal(SIGCHLD, SIG_DFL);
  std::fflush(nullptr);
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) fail_to_start();
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) exit_now(kExitRunFailed);
    ours.reset();
    const Channel to_parent(std::move(theirs));
    exit_now(run_main([&] { return body(to_parent); }));
  }
  channel_ = Channel(std::move(ours));
}

Child::Child(std::vector<std::string> argv) {
  auto [ours, theirs] = connected_sockets();
  std::signal(SIGCHLD, SIG_DFL);

  // Unlike fork, this does not copy the address space, parts of which a driver may have pinned.
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  const int failure =
      posix_spawn(&pid_, argv.front().c_str(), &actions, nullptr, words_of(argv).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    throw RunError(
        {.what = fmt::format("cannot start {}: {}", argv.front(), std::strerror(failure))});
  }
  channel_ = Channel(std::move(ours));
}

Child::~Child() {
  kill();
  wait_until(kTimeToDie, [this] { return exit().has_value(); });
}

const std::optional<Exit>& Child::exit() {
  int status = 0;
  if (!exit_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_ = WIFSIGNALED(status) ? Exit{.signal = WTERMSIG(status)}
                                : Exit{.status = WEXITSTATUS(status)};
  }
  return exit_;
}

void Child::kill() {
  if (!exit()) ::kill(pid_, SIGKILL);
}

int run_program(std::vector<std::string> argv, std::string* last_errors) {
  const auto failure = [&](std::string_view action) {
    return RunError({.what = fmt::format("cannot {} a program: {}", action, std::strerror(errno)),
                     .where = argv.front()});
  };
  if (access(argv.front().c_str(), X_OK) != 0) throw failure("run");
  const std::vector<char*> words = words_of(argv);
  std::array<int, 2> ends{-1, -1};
  if (last_errors != nullptr && pipe2(ends.data(), O_CLOEXEC) != 0) fail_to_start();
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);
  std::fflush(nullptr);
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0) fail_to_start();
  if (pid == 0) {
    // Other threads may have held locks, so there are only system calls from here on.
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (writing) dup2(writing.get(), STDERR_FILENO);
    if (getppid() == parent) execv(words.front(), words.data());
    _exit(kExitRunFailed);
  }
  writing.reset();
  if (last_errors != nullptr) *last_errors = pass_on_errors(reading, pid);
  int status = 0;
  while (waitpid(pid, &status, 0) < 0) {
    if (errno != EINTR) throw failure("wait for");
  }
  return WIFSIGNALED(status) ? exit_status_after(WTERMSIG(status)) : WEXITSTATUS(status);
}

void exit_now(int status) {
  // Another thread may hold the stream for good, blocked on a full pipe.
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  _exit(status);
}

}  // namespace fairtrain
