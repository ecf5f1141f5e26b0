#include "fairtrain/report/progress_bar.h"

#include <algorithm>
#include <cmath>

#include <sys/ioctl.h>
#include <unistd.h>

#include "fairtrain/base/log.h"

namespace fairtrain::report {
namespace {

constexpr int kBarCells = 20;
constexpr std::chrono::milliseconds kRedrawInterval{100};

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string clock_time(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

ProgressBar::ProgressBar() : on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() { log::set_status_line(""); }

void ProgressBar::show(const std::string& label, double done, const std::string& note) {
  const Clock::time_point now = Clock::now();
  time_left_.note(done, now);
  if (!on_terminal_ || (now - drawn_ < kRedrawInterval && done < 1)) return;
  drawn_ = now;

  const int filled = std::clamp(static_cast<int>(done * kBarCells), 0, kBarCells);
  std::string line = fmt::format("{} [{:#<{}}{:.<{}}] {:3.0f}%", label, "", filled, "",
                                 kBarCells - filled, 100 * done);
  if (const auto left = time_left_.seconds(now))
    line += fmt::format(", {} left", clock_time(*left));
  if (!note.empty()) line += ", " + note;
  // A line that wrapped could not be erased.
  line.resize(std::min(line.size(), terminal_columns() - 1));
  log::set_status_line(std::move(line));
}

}  // namespace fairtrain::report
