#include "fairtrain/base/log.h"

#include <chrono>
#include <cstdio>
#include <ctime>
#include <mutex>
#include <thread>
#include <vector>

#include <fmt/chrono.h>
#include <pthread.h>

#include "fairtrain/base/console_stream.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/report_file.h"

namespace fairtrain::log {
namespace {

/// How long a run waits for the console's reader: for each line, and before it exits or forks.
constexpr Seconds kLinePatience{1};
constexpr Seconds kFlushPatience{5};
/// A program that logs to stderr has no log file and no work to lose, so it waits like any filter.
constexpr Seconds kEndlessPatience{1e9};

struct Sinks {
  std::mutex mutex;
  Console console = Console::kStdout;
  ConsoleStream out{stdout, "the standard output"};
  ConsoleStream err{stderr, "the standard error"};
  std::vector<ReportFile> files;
  std::string status;

  /// The stream for stderr's text. One stream serves both after 2>&1, which keeps their order.
  ConsoleStream& errors() { return err.same_place_as(out) ? out : err; }

  Seconds patience() const {
    return console == Console::kStderr ? kEndlessPatience : kLinePatience;
  }

  void flush() {
    out.flush(kFlushPatience);
    err.flush(kFlushPatience);
  }
};

Sinks& sinks() {
  // Never destroyed, since another thread may log while the process exits.
  static Sinks* const instance = [] {
    const auto before_fork = [] {
      sinks().mutex.lock();
      sinks().flush();
    };
    const auto in_parent = [] { sinks().mutex.unlock(); };
    const auto in_child = [] {
      sinks().out.forget();
      sinks().err.forget();
      sinks().mutex.unlock();
    };
    auto* made = new Sinks;
    pthread_atfork(before_fork, in_parent, in_child);
    return made;
  }();
  return *instance;
}

std::string timestamp() {
  using std::chrono::system_clock;
  const auto now = system_clock::now();
  const auto milliseconds =
      std::chrono::duration_cast<std::chrono::milliseconds>(now.time_since_epoch()).count() % 1000;
  const std::time_t seconds = system_clock::to_time_t(now);
  std::tm local{};
  localtime_r(&seconds, &local);
  return fmt::format("{:%Y-%m-%d %H:%M:%S},{:03}", local, milliseconds);
}

constexpr std::string_view kEraseLine = "\r\x1b[K";

std::string line_of(Level level, std::string_view name, std::string_view text) {
  return fmt::format("[{}][{}][{}] - {}\n", timestamp(), name,
                     level == Level::kInfo ? "INFO" : "WARNING", printable(text, "\t\n"));
}

void show(Sinks& to, ConsoleStream& stream, std::string_view text) {
  if (!to.status.empty()) to.errors().write(kEraseLine, to.patience());
  stream.write(text, to.patience());
  if (!to.status.empty()) to.errors().write(to.status, to.patience());
}

void write_line(Sinks& to, ConsoleStream& stream, std::string_view line) {
  for (ReportFile& file : to.files) file.append(line);
  if (to.console != Console::kSilent) show(to, stream, line);
}

/// Tells the sinks that still work about those that do not.
void warn_of_trouble(Sinks& to) {
  const auto warn = [&to](const std::string& text) {
    if (!text.empty()) write_line(to, to.errors(), line_of(Level::kWarning, "fairtrain", text));
  };
  for (ReportFile& file : to.files) warn(file.take_warning());
  warn(to.out.take_warning());
  warn(to.err.take_warning());
}

}  // namespace

void set_console(Console console) {
  const std::scoped_lock lock(sinks().mutex);
  sinks().console = console;
}

void add_file(const std::filesystem::path& file) {
  const std::scoped_lock lock(sinks().mutex);
  sinks().files.emplace_back(file);
}

void write(Level level, std::string_view name, std::string_view text) {
  const std::string line = line_of(level, name, text);
  Sinks& to = sinks();
  const std::scoped_lock lock(to.mutex);
  write_line(to, to.console == Console::kStderr ? to.errors() : to.out, line);
  // Until a run has opened its log file, the warning waits, so that the file gets it too.
  if (!to.files.empty()) warn_of_trouble(to);
}

void warn_without_waiting(std::string_view text) {
  std::thread([line = line_of(Level::kWarning, "fairtrain", text)] {
    Sinks& to = sinks();
    const std::scoped_lock lock(to.mutex);
    show(to, to.console == Console::kStdout ? to.out : to.errors(), line);
    for (ReportFile& file : to.files) file.append(line);
  }).detach();
}

void print(std::string_view text) {
  Sinks& to = sinks();
  const std::scoped_lock lock(to.mutex);
  show(to, to.out, text);
}

void print_error(std::string_view text) {
  Sinks& to = sinks();
  const std::scoped_lock lock(to.mutex);
  show(to, to.errors(), fmt::format("{}\n", text));
  to.errors().flush(kFlushPatience);
}

void flush() {
  const std::scoped_lock lock(sinks().mutex);
  sinks().flush();
  if (sinks().files.empty()) return;
  // A run's result is not its stdout, so it is no failure if a library's lines there were lost.
  std::fflush(stdout);
  std::clearerr(stdout);
}

void set_status_line(std::string text) {
  Sinks& to = sinks();
  const std::scoped_lock lock(to.mutex);
  if (to.console == Console::kSilent || (text.empty() && to.status.empty())) return;
  to.status = std::move(text);
  to.errors().write(fmt::format("{}{}", kEraseLine, to.status), to.patience());
}

}  // namespace fairtrain::log
