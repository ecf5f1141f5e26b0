#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fairtrain/config/value.h"

namespace fairtrain::config {

/// The numbers that an option accepts, ends included. For a list it bounds each item.
struct Range {
  double lowest = -std::numeric_limits<double>::infinity();
  double highest = std::numeric_limits<double>::infinity();
};

inline Range at_least(double lowest) { return {.lowest = lowest}; }
inline Range in_range(double lowest, double highest) { return {lowest, highest}; }

/// A declared option, as help and the option reference show it.
struct OptionInfo {
  std::string key;
  /// Such as "integer" or "list of numbers".
  std::string type;
  /// The default value: null for an optional option, and "???" for a required one.
  Value fallback;
  std::string help;
  Range range;
  /// Empty unless the option is a choice.
  std::vector<std::string> choices;
  bool incidental = false;
  bool is_pacing = false;
  bool is_path = false;
  bool is_comma_separated = false;
};

struct ReaderState;

/// One group of options, such as `optimization`. Declaring an option also reads it. A bad value
/// does not throw: it is recorded, the default is returned, and Reader::finish reports all of them
/// together. A cheap handle to its Reader.
///
/// T is bool, int64_t, double, std::string, or a std::vector of one of the last three.
class Section {
 public:
  template <class T>
  T option(std::string_view key, T fallback, std::string_view help, Range range = {});

  /// An option that may be null, as it is by default.
  template <class T>
  std::optional<T> optional(std::string_view key, std::string_view help, Range range = {});

  /// An option with no default.
  template <class T>
  T required(std::string_view key, std::string_view help, Range range = {});

  /// An option whose value is one of `names`. The error for any other value lists them.
  std::string choice(std::string_view key, std::string_view fallback,
                     const std::vector<std::string>& names, std::string_view help);

  /// An option whose value is one of several names, each paired with the enum to return for it. The
  /// first is the default.
  template <class Enum>
  Enum choice(std::string_view key, const std::vector<std::pair<std::string, Enum>>& values,
              std::string_view help) {
    std::vector<std::string> names;
    names.reserve(values.size());
    for (const auto& entry : values) names.push_back(entry.first);
    const std::string chosen = choice(key, names.front(), names, help);
    for (const auto& [name, value] : values) {
      if (name == chosen) return value;
    }
    return values.front().second;
  }

  /// The group under `key`.
  Section child(std::string_view key) const;

  /// A view of this group, for declaring options that only say where a run executes, when it stops
  /// or how it logs. They are left out of Reader::digest.
  Section incidental() const;

  /// A view of this group, for declaring incidental options that decide when ranks synchronise,
  /// such as the validation interval. All ranks must agree on them, or the job would hang.
  Section pacing() const;

  /// A view of this group, for declaring options that name a file or a folder. A leading `~` is the
  /// home folder, and in Reader::digest `data`, `data/` and `./data` are equal.
  Section paths() const;

  /// A view of this group, for declaring text options that hold names separated by commas. The
  /// user may write such an option as a list too.
  Section comma_separated() const;

  /// Keys that the program which a component replaces has, and which change nothing. One notice
  /// lists those that are set.
  void accept_without_effect(const std::vector<std::string>& keys);

  /// Whether the user gave `key` a value other than null.
  bool is_set(std::string_view key) const;

  /// The full dotted name of `key`, for messages.
  std::string path(std::string_view key) const;

  /// A rule that spans options. If it does not hold, records a problem at the origin of `key`.
  void require(bool holds, std::string_view key, std::string what, std::string fix = "");

 private:
  friend class Reader;
  Section(std::shared_ptr<ReaderState> state, std::string prefix);
  OptionInfo describe_option(std::string_view key, Value fallback, std::string_view help,
                             Range range) const;

  std::shared_ptr<ReaderState> state_;
  std::string prefix_;
  bool incidental_ = false;
  bool pacing_ = false;
  bool paths_ = false;
  bool comma_separated_ = false;
};

/// Reads a composed config against the declared options.
class Reader {
 public:
  /// What happens to a key that nobody declared.
  enum class Unknown {
    kCheck,   ///< The user's config: an error, or what suits an option of fairseq's that we lack.
    kIgnore,  ///< A config stored in a checkpoint, of which only a part matters.
  };

  /// `config` may hold interpolations, which are resolved as options are read.
  explicit Reader(Value config, Unknown unknown = Unknown::kCheck);

  /// A reader of no config, for finding out what options() some code declares. Every option takes
  /// its default, and nothing is a problem.
  static Reader describing();

  Section section(std::string_view path) const;

  /// What has been declared so far, in order. A key declared twice appears as it first did.
  std::vector<OptionInfo> options() const;

  /// Call after every declaration. Throws one UserError with all problems; else returns the
  /// notices to log, such as for options that are accepted but have no effect.
  std::vector<std::string> finish() const;

  /// Every declared option with the value in force, defaults included.
  Value effective() const;

  /// Eight hex digits that identify the values in force, less the incidental ones. Defaults do not
  /// count, so a release that adds an option still finds the folders of earlier runs.
  std::string digest() const;

 private:
  std::shared_ptr<ReaderState> state_;
};

}  // namespace fairtrain::config
