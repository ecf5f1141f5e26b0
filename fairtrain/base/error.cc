#include "fairtrain/base/error.h"

#include <csignal>
#include <cstdio>
#include <new>
#include <string_view>

#include <fcntl.h>
#include <unistd.h>

#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"

namespace fairtrain {
namespace {

/// A message quotes users' text, which may be huge or hold control characters.
std::string for_terminal(std::string_view text) {
  constexpr size_t kMostBytes = 10'000;
  return printable(shortened(text, kMostBytes), "\t\n");
}

std::string render(const std::vector<Problem>& problems) {
  std::string text;
  for (const Problem& problem : problems) {
    if (!text.empty()) text += '\n';
    text += "error: " + for_terminal(problem.what);
    if (!problem.where.empty()) text += "\n  at: " + printable(shortened(problem.where, 2000));
    if (!problem.fix.empty()) text += "\n  fix: " + for_terminal(problem.fix);
  }
  return text;
}

/// LibTorch appends its call stack to a message. Its allocator does so without the heading.
std::string_view without_stack(std::string_view message) {
  message = message.substr(0, message.find("\nException raised from"));
  return message.substr(0, message.find("\nframe #0"));
}

/// Opens /dev/null in place of a closed stdin, stdout or stderr, whose number the next file or
/// socket would otherwise take. It is opened read-only, so a lost result is still an error.
void occupy_closed_standard_streams() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace

Error::Error(std::vector<Problem> problems)
    : std::runtime_error(render(problems)),
      problems_(std::make_shared<const std::vector<Problem>>(std::move(problems))) {}

Failure describe_failure(const std::exception& error) {
  if (dynamic_cast<const UserError*>(&error) != nullptr) return {kExitBadInput, error.what()};
  if (dynamic_cast<const Error*>(&error) != nullptr) return {kExitRunFailed, error.what()};
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return {kExitRunFailed, "error: out of memory"};
  }
  return {kExitRunFailed, fmt::format("error: {}", for_terminal(without_stack(error.what())))};
}

int run_main(const std::function<int()>& body) {
  occupy_closed_standard_streams();
  std::signal(SIGXFSZ, SIG_IGN);  // A write beyond `ulimit -f` must fail, and not kill the program.
  try {
    const int status = body();
    log::flush();
    if (status == 0 && (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)) {
      throw RunError({.what = "cannot write to the standard output",
                      .fix = "if it goes to a file, make room on that disk"});
    }
    return status;
  } catch (const std::exception& error) {
    const Failure failure = describe_failure(error);
    std::fflush(stdout);
    log::print_error(failure.message);
    log::flush();
    return failure.status;
  }
}

void fail_check(const char* file, int line, const std::string& message) {
  throw std::logic_error(
      fmt::format("a fault in fairtrain itself: {} ({}:{})", message, file, line));
}

}  // namespace fairtrain
