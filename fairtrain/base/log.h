#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <fmt/format.h>

/// The process's log. Lines look like fairseq's: `[2026-01-31 12:00:00,123][NAME][INFO] - text`.
/// Every function may be called from any thread. None throws because of a full disk or a closed
/// pipe, and a reader that stops reading does not stop a run.
namespace fairtrain::log {

enum class Level { kInfo, kWarning };

/// Where lines go on the console. Programs whose stdout is their result log to stderr, and all
/// ranks but the first are silent, since they would say the same.
enum class Console { kStdout, kStderr, kSilent };

void set_console(Console console);

/// Also appends every later line to `file`.
void add_file(const std::filesystem::path& file);

void write(Level level, std::string_view name, std::string_view text);

/// Logs a warning from a thread of its own, so that a hung disk cannot block the caller. A silent
/// console shows it too, on stderr.
void warn_without_waiting(std::string_view text);

/// Writes `text` to stdout as it is, in order with the log's lines.
void print(std::string_view text);

/// Writes `text` and a newline to stderr, even if the console is silent.
void print_error(std::string_view text);

/// Gives a reader that fell behind the lines that were kept for it, unless it takes nothing for
/// some seconds. Forking and the end of run_main() do this.
void flush();

/// Keeps `text`, such as a progress bar, on the terminal's last line, under whatever is logged.
/// An empty text removes it.
void set_status_line(std::string text);

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kInfo, "fairtrain", fmt::format(format, std::forward<Args>(args)...));
}

/// Logs a warning about something that the user did not ask for, or may not expect.
template <class... Args>
void notice(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kWarning, "fairtrain", fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace fairtrain::log
