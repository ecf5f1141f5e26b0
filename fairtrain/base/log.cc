#include "fairtrain/base/log.h"

#include <chrono>
#include <cstdio>
#include <ctime>
#include <mutex>
#include <vector>

#include <fmt/chrono.h>

#include "fairtrain/base/files.h"

namespace fairtrain::log {
namespace {

struct Sinks {
  std::mutex mutex;
  Console console = Console::kStdout;
  std::vector<AppendFile> files;
  std::string status;
};

Sinks& sinks() {
  static Sinks instance;
  return instance;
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

void put(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
  // Unlike a lost result, a lost line of the log does not fail the program.
  std::clearerr(stream);
}

constexpr std::string_view kEraseLine = "\r\x1b[K";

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
  const std::string line = fmt::format("[{}][{}][{}] - {}\n", timestamp(), name,
                                       level == Level::kInfo ? "INFO" : "WARNING", text);
  Sinks& to = sinks();
  const std::scoped_lock lock(to.mutex);
  if (to.console != Console::kSilent) {
    if (!to.status.empty()) put(stderr, kEraseLine);
    put(to.console == Console::kStdout ? stdout : stderr, line);
    put(stderr, to.status);
  }
  for (AppendFile& file : to.files) file.append(line);
}

void set_status_line(std::string text) {
  Sinks& to = sinks();
  const std::scoped_lock lock(to.mutex);
  if (to.console == Console::kSilent || (text.empty() && to.status.empty())) return;
  to.status = std::move(text);
  put(stderr, fmt::format("{}{}", kEraseLine, to.status));
}

}  // namespace fairtrain::log
