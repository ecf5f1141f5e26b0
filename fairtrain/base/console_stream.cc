#include "fairtrain/base/console_stream.h"

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "fairtrain/base/descriptor.h"

namespace fairtrain {
namespace {

constexpr size_t kMostKeptBytes = 4'000'000;

/// Opens a pipe or terminal a second time, for writes that never block. Setting O_NONBLOCK on the
/// descriptor itself would affect every process that shares it.
Descriptor reopen_without_blocking(int descriptor) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return {};
  if (!S_ISFIFO(status.st_mode) && isatty(descriptor) == 0) return {};
  return Descriptor(open(fmt::format("/proc/self/fd/{}", descriptor).c_str(),
                         O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
}

/// write(), which fails with EPIPE where it would raise SIGPIPE.
ssize_t write_without_signal(int descriptor, std::string_view text) {
  sigset_t broken_pipe, before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  const ssize_t written = ::write(descriptor, text.data(), text.size());
  const int error = errno;
  if (const timespec at_once{}; written < 0) sigtimedwait(&broken_pipe, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = error;
  return written;
}

}  // namespace

void ConsoleStream::write(std::string_view text, Seconds patience) {
  if (text.empty()) return;
  const bool behind = !kept_.empty();
  kept_ += text;
  send(behind ? Seconds(0) : patience);
  if (kept_.empty()) return;
  warn_once(fmt::format("nothing reads {}; the run goes on, and keeps the lines for it", name_));
  if (kept_.size() <= kMostKeptBytes) return;
  // The first line may be half sent, and the latest lines matter most.
  const size_t from = kept_.find('\n') + 1;
  const size_t to = kept_.find('\n', kept_.size() - kMostKeptBytes / 2);
  if (to != std::string::npos && to > from) {
    kept_.replace(from, to - from, "[lines are left out here; the log file has them]");
  }
}

void ConsoleStream::flush(Seconds patience) {
  for (size_t before = SIZE_MAX; !kept_.empty() && kept_.size() < before;) {
    before = kept_.size();
    send(given_up_ ? Seconds(0) : patience);
    given_up_ = kept_.size() == before;
  }
}

void ConsoleStream::send(Seconds patience) {
  std::fflush(stream_);
  const Descriptor reopened = reopen_without_blocking(fileno(stream_));
  const int descriptor = reopened ? reopened.get() : fileno(stream_);
  const Deadline deadline(patience);
  std::string_view rest = kept_;
  while (!rest.empty()) {
    pollfd room{.fd = descriptor, .events = POLLOUT};
    if (poll(&room, 1, 0) > 0) {
      // A pipe or socket with room takes this much at once, even if it could not be reopened.
      const ssize_t written = write_without_signal(descriptor, rest.substr(0, PIPE_BUF));
      if (written > 0) {
        rest.remove_prefix(written);
        given_up_ = false;
        continue;
      }
      if (written < 0 && errno != EAGAIN && errno != EINTR) {
        warn_once(fmt::format("cannot write the log to {}: {}; going on without it", name_,
                              std::strerror(errno)));
        return kept_.clear();
      }
    }
    if (deadline.passed()) break;
    poll(&room, 1, 50);
  }
  kept_.erase(0, kept_.size() - rest.size());
}

bool ConsoleStream::same_place_as(const ConsoleStream& other) const {
  struct stat ours{}, theirs{};
  return fstat(fileno(stream_), &ours) == 0 && fstat(fileno(other.stream_), &theirs) == 0 &&
         ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

void ConsoleStream::warn_once(std::string text) {
  if (!std::exchange(warned_, true)) warning_ = std::move(text);
}

}  // namespace fairtrain
