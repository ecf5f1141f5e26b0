#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming)
namespace CLI {
class App;
}

namespace fairtrain {

/// A program's flags, with --help and --version. A thin front to CLI11, whose header takes ten
/// seconds to compile wherever it is included. A name without dashes is a positional argument.
class CommandLine {
 public:
  enum class Need { kOptional, kRequired };

  CommandLine(const std::string& program, const std::string& purpose, const std::string& example);

  /// A required first word, such as "compose", with flags of its own.
  CommandLine subcommand(const std::string& name, const std::string& purpose);

  /// An option that is declared after this may be repeated, and its last value counts, as in
  /// Python.
  void let_last_value_win();

  void flag(const std::string& names, bool& value, const std::string& help);

  /// T is std::string, int64_t, double, a std::optional of those two numbers, or
  /// std::vector<std::string>.
  template <class T>
  void option(const std::string& names, T& value, const std::string& help,
              Need need = Need::kOptional);

  /// Returns false if it printed the help or the version. Throws UserError.
  [[nodiscard]] bool parse(const std::vector<std::string>& argv);

  /// Whether this subcommand was given.
  bool chosen() const;

 private:
  explicit CommandLine(std::shared_ptr<CLI::App> app) : app_(std::move(app)) {}

  std::shared_ptr<CLI::App> app_;
  std::string purpose_;
  std::string example_;
};

}  // namespace fairtrain
