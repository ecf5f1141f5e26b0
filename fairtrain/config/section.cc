#include "fairtrain/config/section.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <type_traits>

#include "fairtrain/config/convert.h"
#include "fairtrain/config/hydra/scanner.h"
#include "fairtrain/config/reader_state.h"
#include "fairtrain/config/scalar.h"
#include "fairtrain/config/suggest.h"

namespace fairtrain::config {
namespace {

/// Converts between a C++ type and the Value that holds it.
template <class T>
struct Codec {
  static constexpr OptionType kType{std::is_same_v<T, bool>      ? Scalar::kBoolean
                                    : std::is_same_v<T, int64_t> ? Scalar::kInteger
                                    : std::is_same_v<T, double>  ? Scalar::kNumber
                                                                 : Scalar::kText};
  static Value encode(const T& content) { return Value(content); }
  static T decode(const Value& value) { return std::get<T>(value.data()); }
};

template <class T>
struct Codec<std::vector<T>> {
  static constexpr OptionType kType{Codec<T>::kType.scalar, true};
  static Value encode(const std::vector<T>& items) {
    return Value(Value::List(items.begin(), items.end()));
  }
  static std::vector<T> decode(const Value& value) {
    std::vector<T> items;
    for (const Value& item : *value.get<Value::List>()) items.push_back(Codec<T>::decode(item));
    return items;
  }
};

bool is_within(const Value& value, Range range) {
  if (const auto* list = value.get<Value::List>()) {
    return std::all_of(list->begin(), list->end(),
                       [range](const Value& item) { return is_within(item, range); });
  }
  const auto number = as_number(value);
  return !number || (*number >= range.lowest && *number <= range.highest);
}

std::string describe(Range range) {
  if (std::isinf(range.highest)) return fmt::format("at least {}", range.lowest);
  if (std::isinf(range.lowest)) return fmt::format("at most {}", range.highest);
  return fmt::format("between {} and {}", range.lowest, range.highest);
}

std::string advice(const OptionInfo& info) {
  const std::string fallback = info.fallback.is_missing() || info.fallback.is_null()
                                   ? ""
                                   : fmt::format("; the default is {}", to_json(info.fallback));
  return fmt::format("correct the value{}. {}", fallback, info.help);
}

std::optional<Value> joined_by_commas(const Value& list) {
  const std::optional<Value> names = convert(list, {Scalar::kText, true});
  if (!names) return std::nullopt;
  std::string text;
  for (const Value& name : *names->get<Value::List>()) {
    text.append(text.empty() ? "" : ",").append(to_text(name));
  }
  return Value(text);
}

/// The user's value for the option, checked and converted, or nothing if the default applies.
std::optional<Value> users_value(ReaderState& state, const OptionInfo& info, OptionType type) {
  const std::optional<Value> given = state.resolver.get(info.key);
  const std::string where = given ? given->origin() : "";
  const bool required = info.fallback.is_missing();
  const bool stored = state.unknown == Reader::Unknown::kIgnore;
  const bool unset = !given || given->is_null();
  if ((required && unset) || (given && given->is_missing() && (required || !stored))) {
    throw UserError({
        .what = fmt::format("'{}' needs a value", info.key),
        .where = where,
        .fix = stored ? "" : fmt::format("add {}=VALUE to the command. {}", info.key, info.help),
    });
  }
  if (!given || given->is_missing()) return std::nullopt;
  if (given->is_null()) {
    // Where null is fairseq's default, a config that spells it out asks for nothing.
    const Value* in_fairseq = state.defaults.find(info.key);
    if (stored || info.fallback.is_null() || (in_fairseq != nullptr && in_fairseq->is_null())) {
      return std::nullopt;
    }
  }

  const auto refusal = [&](const std::string& expected, std::string fix) {
    return UserError({
        .what =
            fmt::format("'{}' must be {}, not {}", info.key, expected, excerpt(to_json(*given))),
        .where = where,
        .fix = std::move(fix),
    });
  };
  std::optional<Value> value = convert(*given, type);
  if (info.is_comma_separated && !value) value = joined_by_commas(*given);
  if (!info.choices.empty()) {
    // YAML makes booleans of `true` and `false`, which may be among the names.
    if (const bool* flag = given->get<bool>()) value = Value(std::string(*flag ? "true" : "false"));
    const std::string name = to_key(value.value_or(*given));
    if (value && std::count(info.choices.begin(), info.choices.end(), name) > 0) return value;
    throw refusal("a known name", offer_choices(name, info.choices));
  }
  if (!value) throw refusal((info.type == "integer" ? "an " : "a ") + info.type, advice(info));
  if (!is_within(*value, info.range)) throw refusal(describe(info.range), advice(info));
  return value;
}

/// A shell leaves the `~` in `task.data=~/corpus` alone.
void expand_home(Value& value) {
  std::string* path = value.get<std::string>();
  const char* home = std::getenv("HOME");
  if (path != nullptr && home != nullptr && (*path == "~" || path->starts_with("~/"))) {
    path->replace(0, 1, home);
  }
}

/// Records an option and returns the value in force: one of `type`, or else the fallback.
Value declare(ReaderState& state, OptionInfo info, OptionType type) {
  info.type = type_name(type);
  Value in_force = info.fallback;
  try {
    if (!state.describing) in_force = users_value(state, info, type).value_or(in_force);
  } catch (const UserError& error) {
    for (const Problem& problem : error.problems()) state.report(info.key, problem);
  }
  if (info.is_path) expand_home(in_force);
  if (ReaderState::Declared* earlier = state.find(info.key)) {
    earlier->info.incidental = earlier->info.incidental && info.incidental;
    earlier->info.is_pacing = earlier->info.is_pacing || info.is_pacing;
  } else {
    state.declared.push_back({std::move(info), in_force});
  }
  return in_force;
}

}  // namespace

Section::Section(std::shared_ptr<ReaderState> state, std::string prefix)
    : state_(std::move(state)), prefix_(std::move(prefix)) {}

OptionInfo Section::describe_option(std::string_view key, Value fallback, std::string_view help,
                                    Range range) const {
  return {.key = path(key),
          .fallback = std::move(fallback),
          .help = std::string(help),
          .range = range,
          .incidental = incidental_,
          .is_pacing = pacing_,
          .is_path = paths_,
          .is_comma_separated = comma_separated_};
}

template <class T>
T Section::option(std::string_view key, T fallback, std::string_view help, Range range) {
  return Codec<T>::decode(declare(
      *state_, describe_option(key, Codec<T>::encode(fallback), help, range), Codec<T>::kType));
}

template <class T>
std::optional<T> Section::optional(std::string_view key, std::string_view help, Range range) {
  const Value value = declare(*state_, describe_option(key, Value(), help, range), Codec<T>::kType);
  if (value.is_null()) return std::nullopt;
  return Codec<T>::decode(value);
}

template <class T>
T Section::required(std::string_view key, std::string_view help, Range range) {
  const Value missing(std::string("???"));
  const Value value = declare(*state_, describe_option(key, missing, help, range), Codec<T>::kType);
  return value.is_missing() ? T() : Codec<T>::decode(value);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define FT_OPTION_TYPE(T)                                                                    \
  template T Section::option<T>(std::string_view, T, std::string_view, Range);               \
  template std::optional<T> Section::optional<T>(std::string_view, std::string_view, Range); \
  template T Section::required<T>(std::string_view, std::string_view, Range)
// NOLINTEND(bugprone-macro-parentheses)
FT_OPTION_TYPE(bool);
FT_OPTION_TYPE(int64_t);
FT_OPTION_TYPE(double);
FT_OPTION_TYPE(std::string);
FT_OPTION_TYPE(std::vector<int64_t>);
FT_OPTION_TYPE(std::vector<double>);
FT_OPTION_TYPE(std::vector<std::string>);
#undef FT_OPTION_TYPE

std::string Section::choice(std::string_view key, std::string_view fallback,
                            const std::vector<std::string>& names, std::string_view help) {
  OptionInfo info = describe_option(key, Value(std::string(fallback)), help, {});
  info.choices = names;
  return to_text(declare(*state_, std::move(info), {Scalar::kText}));
}

Section Section::child(std::string_view key) const {
  Section section = *this;
  section.prefix_ = path(key);
  return section;
}

Section Section::incidental() const {
  Section section = *this;
  section.incidental_ = true;
  return section;
}

Section Section::pacing() const {
  Section section = incidental();
  section.pacing_ = true;
  return section;
}

Section Section::paths() const {
  Section section = *this;
  section.paths_ = true;
  return section;
}

Section Section::comma_separated() const {
  Section section = *this;
  section.comma_separated_ = true;
  return section;
}

void Section::accept_without_effect(const std::vector<std::string>& keys) {
  for (const std::string& key : keys) state_->without_effect.insert(path(key));
}

bool Section::is_set(std::string_view key) const {
  try {
    const Value* given = state_->resolver.peek(path(key));
    return given != nullptr && !given->is_null() && !given->is_missing();
  } catch (const UserError&) {
    return true;  // It is set to a broken interpolation, which declaring the option reports.
  }
}

std::string Section::path(std::string_view key) const { return join_path(prefix_, key); }

void Section::require(bool holds, std::string_view key, std::string what, std::string fix) {
  // A refused value was replaced by the default, about which a rule would only mislead.
  if (holds || state_->describing || state_->refused.contains(path(key))) return;
  const Value* given = state_->config.find(path(key));
  const bool has_origin = given != nullptr && !given->origin().empty();
  state_->report("", {std::move(what), has_origin ? given->origin() : path(key), std::move(fix)});
}

}  // namespace fairtrain::config
