#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/format.h>

namespace fairtrain {

/// One thing that went wrong, in the user's vocabulary. `where` and `fix` may be empty.
struct Problem {
  std::string what;
  std::string where;
  std::string fix;
};

/// An error whose what() is ready to print: every problem with its place and its remedy.
class Error : public std::runtime_error {
 public:
  explicit Error(std::vector<Problem> problems);
  const std::vector<Problem>& problems() const { return *problems_; }

 private:
  std::shared_ptr<const std::vector<Problem>> problems_;  ///< Shared, so a copy cannot throw.
};

/// The user's config or data is wrong. Exit status 2.
class UserError : public Error {
 public:
  explicit UserError(Problem problem) : Error(std::vector<Problem>{std::move(problem)}) {}

  /// Several problems, reported together.
  static UserError all(std::vector<Problem> problems) { return UserError(std::move(problems), 0); }

 private:
  UserError(std::vector<Problem> problems, int /*tag*/) : Error(std::move(problems)) {}
};

/// The input was fine but the run failed: a full disk, a lost peer, a diverged loss. Exit status 1.
class RunError : public Error {
 public:
  explicit RunError(Problem problem) : Error(std::vector<Problem>{std::move(problem)}) {}
};

inline constexpr int kExitRunFailed = 1;
inline constexpr int kExitBadInput = 2;

/// How a program ends after an exception: the text for stderr, never with a stack trace.
struct Failure {
  int status;
  std::string message;
};

Failure describe_failure(const std::exception& error);

/// Runs a program's body and returns its exit status, printing any failure to stderr.
int run_main(const std::function<int()>& body);

[[noreturn]] void fail_check(const char* file, int line, const std::string& message);

}  // namespace fairtrain

/// Guards an invariant of our own. The arguments after the condition are a fmt message.
#define FT_CHECK(condition, ...)                                             \
  do {                                                                       \
    if (!(condition)) [[unlikely]]                                           \
      ::fairtrain::fail_check(__FILE__, __LINE__, fmt::format(__VA_ARGS__)); \
  } while (false)
