#include "fairtrain/config/hydra/override.h"

#include <algorithm>

#include "fairtrain/base/error.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/hydra/interpolation.h"
#include "fairtrain/config/hydra/scanner.h"
#include "fairtrain/config/hydra/sweep.h"
#include "fairtrain/config/limits.h"
#include "fairtrain/config/scalar.h"

namespace fairtrain::config {
namespace {

constexpr std::string_view kQuoteIt =
    R"(to pass it as text, quote it for both the shell and fairtrain: "key='a, (b)'")";

/// A name, or several names and list indices with dots between.
bool is_key(std::string_view text) {
  const std::vector<std::string> keys = split_path(text);
  return std::all_of(keys.begin(), keys.end(), [&keys](const std::string& key) {
    const bool index = keys.size() > 1 && key.find_first_of("+-") == std::string::npos &&
                       std::holds_alternative<int64_t>(override_scalar(key));
    return index || is_identifier(key, "$");
  });
}

bool is_group_path(std::string_view text) {
  Scanner scanner(text);
  do {
    if (!is_identifier(scanner.take_until("/"))) return false;
  } while (scanner.accept("/"));
  return true;
}

class OverrideParser {
 public:
  explicit OverrideParser(std::string_view text) : scanner_(text) { result_.text = text; }

  Override parse() {
    head();
    if (scanner_.accept_spaced("=")) {
      static_cast<Element&>(result_) = scanner_.done() ? Element{Value(std::string())} : value();
    } else if (result_.action != Override::Action::kDelete) {
      result_.refuse(fmt::format("the override '{}' has no value", excerpt(result_.text)),
                     "write KEY=VALUE, with no space around the '='");
    }
    result_.value.set_origin_throughout(excerpt(result_.text));
    check_interpolations(result_.value, result_.key);
    return std::move(result_);
  }

 private:
  [[noreturn]] void fail() const {
    result_.refuse(
        fmt::format("cannot read the value of '{}': {}", result_.key, scanner_.complaint()),
        fmt::format("check its brackets and quotes; {}", kQuoteIt));
  }

  void head() {
    using Action = Override::Action;
    result_.action = scanner_.accept("++")  ? Action::kAddOrAssign
                     : scanner_.accept("+") ? Action::kAdd
                     : scanner_.accept("~") ? Action::kDelete
                                            : Action::kAssign;
    result_.key = scanner_.take_until("@=");
    if (scanner_.accept("@")) result_.package = scanner_.take_until("=");
    if (result_.key.empty() || !(is_key(result_.key) || is_group_path(result_.key)) ||
        !is_key(result_.package.value_or(""))) {
      result_.refuse(fmt::format("'{}' is not a key", excerpt(result_.target())),
                     "write GROUP.KEY=VALUE, with no spaces; the first item of a list is KEY.0");
    }
    check_nesting(split_path(result_.target()).size(), excerpt(result_.text));
  }

  void expect(std::string_view closing) {
    if (!scanner_.accept_spaced(closing)) fail();
  }

  Element value() {
    Element first = element_or_tuple(0);
    if (scanner_.accept_spaced(",")) {
      Sweep sweep{.values = {plain(std::move(first))}, .bare = true};
      do {
        sweep.values.push_back(plain(element_or_tuple(0)));
      } while (scanner_.accept_spaced(","));
      first = {.sweep = std::move(sweep)};
    }
    if (!trim(scanner_.rest()).empty()) fail();
    return first;
  }

  Value plain(Element element) const {
    if (element.sweep) {
      result_.refuse(fmt::format("the value of '{}' has a sweep inside it", result_.key),
                     "sweep over whole values, as in KEY=[1,2],[1,3]");
    }
    return std::move(element.value);
  }

  /// fairseq takes Python tuples as text. Hydra wants them quoted; here `(0.9,0.98)` needs none.
  Element element_or_tuple(size_t depth) {
    if (!scanner_.at("(")) return element(depth);
    std::string text;
    int open = 0;
    do {
      if (scanner_.done()) fail();
      open += static_cast<int>(scanner_.at("(")) - static_cast<int>(scanner_.at(")"));
      text += scanner_.take(1);
    } while (open > 0);
    return {Value(std::move(text))};
  }

  Element element(size_t depth) {
    check_nesting(depth, excerpt(result_.text));
    if (scanner_.at_any("'\"")) return {quoted()};
    if (scanner_.accept_spaced("[")) return {list(depth + 1)};
    if (scanner_.accept_spaced("{")) return {map(depth + 1)};
    if (const auto name = name_before("(")) return call(*name, depth + 1);
    return {unquoted(false)};
  }

  /// Steps over a name and `sign`, if both come next.
  std::optional<std::string> name_before(std::string_view sign) {
    Scanner ahead = scanner_;
    const std::string_view name = ahead.take_until("()[]{}=, \t");
    if (!is_identifier(name) || !ahead.accept_spaced(sign)) return std::nullopt;
    scanner_ = ahead;
    return std::string(name);
  }

  Value list(size_t depth) {
    Value::List items;
    if (!scanner_.accept_spaced("]")) {
      do {
        items.push_back(plain(element(depth)));
      } while (scanner_.accept_spaced(","));
      expect("]");
    }
    return Value(std::move(items));
  }

  Value map(size_t depth) {
    Value entries{Value::Map()};
    if (scanner_.accept_spaced("}")) return entries;
    do {
      const Value key = unquoted(true);
      expect(":");
      entries.put(to_key(key), plain(element(depth)));
    } while (scanner_.accept_spaced(","));
    expect("}");
    return entries;
  }

  Element call(const std::string& name, size_t depth) {
    FunctionCall call{.name = name};
    if (!scanner_.accept_spaced(")")) {
      do {
        if (const auto keyword = name_before("=")) {
          call.keywords.emplace_back(*keyword, element_or_tuple(depth));
        } else if (call.keywords.empty()) {
          call.arguments.push_back(element_or_tuple(depth));
        } else {
          result_.refuse(fmt::format("in {}(), a plain argument follows a named one", name),
                         "put the named arguments last");
        }
      } while (scanner_.accept_spaced(","));
      expect(")");
    }
    return evaluate(std::move(call), result_);
  }

  /// Backslashes escape only where the quote follows them.
  Value quoted() {
    const std::string_view quote = scanner_.take(1);
    std::string text;
    while (!scanner_.accept(quote)) {
      if (scanner_.done()) fail();
      const std::string_view run = scanner_.take_while("\\");
      const bool before_quote = scanner_.at(quote);
      text += before_quote ? run.substr(0, run.size() / 2) : run;
      if (!before_quote || run.size() % 2 == 1) text += scanner_.take(1);
    }
    return Value(std::move(text));
  }

  Value unquoted(bool is_map_key) {
    std::string text;
    while (true) {
      const std::string_view blanks = scanner_.take_while(kBlanks);
      if (is_map_key && scanner_.at(":")) break;
      if (!is_map_key && scanner_.at("${")) {
        text.append(blanks).append(scanner_.take_until("}"));
        if (scanner_.done()) fail();
        text += scanner_.take(1);
      } else if (const auto c = scanner_.take_unquoted()) {
        text.append(blanks).push_back(*c);
      } else {
        break;
      }
    }
    if (text.empty()) fail();
    return Value(override_scalar(text));
  }

  Scanner scanner_;
  Override result_;
};

std::string quote(std::string_view text) {
  std::string quoted = "'";
  for (Scanner scanner(text); !scanner.done();) {
    const std::string_view run = scanner.take_while("\\");
    quoted += run;
    if (scanner.done() || scanner.at("'")) quoted += run;
    if (scanner.at("'")) quoted += '\\';
    quoted += scanner.take(1);
  }
  return quoted + '\'';
}

bool needs_quotes(const std::string& text) {
  Scanner scanner(text);
  while (!scanner.at_any("\\= \t") && scanner.take_unquoted()) {
  }
  return text.empty() || !scanner.done() ||
         !std::holds_alternative<std::string>(override_scalar(text));
}

/// A map's key cannot be quoted.
std::string escape_key(std::string_view key) {
  std::string escaped;
  for (const char c : key) {
    if (kEscapable.find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

}  // namespace

void Override::refuse(std::string what, std::string fix) const {
  throw UserError({.what = std::move(what), .where = excerpt(text), .fix = std::move(fix)});
}

Override parse_override(std::string_view text) { return OverrideParser(text).parse(); }

std::string to_override_text(const Value& value) {
  if (const auto* text = value.get<std::string>())
    return needs_quotes(*text) ? quote(*text) : *text;
  std::string items;
  if (const auto* list = value.get<Value::List>()) {
    for (const Value& item : *list) items += ',' + to_override_text(item);
    return '[' + items.erase(0, 1) + ']';
  }
  if (const auto* map = value.get<Value::Map>()) {
    for (const auto& [key, item] : *map) {
      items += ',' + escape_key(key) + ':' + to_override_text(item);
    }
    return '{' + items.erase(0, 1) + '}';
  }
  return value.get<double>() != nullptr ? to_text(value) : to_json(value);
}

}  // namespace fairtrain::config
