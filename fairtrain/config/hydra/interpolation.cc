#include "fairtrain/config/hydra/interpolation.h"

#include <functional>

#include "fairtrain/base/error.h"
#include "fairtrain/config/hydra/scanner.h"
#include "fairtrain/config/limits.h"
#include "fairtrain/config/scalar.h"

namespace fairtrain::config {
namespace {

using Kind = Expression::Kind;

/// Adds literal text to a kText or a kReference.
void append(Expression& whole, std::string_view text) {
  if (text.empty()) return;
  if (whole.parts.empty() || whole.parts.back().kind != Kind::kLiteral) {
    whole.parts.push_back({.literal = Value(std::string())});
  }
  whole.parts.back().literal.get<std::string>()->append(text);
}

/// An interpolation that stands alone keeps its type.
Expression unwrap(Expression text) {
  if (text.parts.size() != 1) return text;
  return std::move(text.parts.front());
}

class InterpolationParser {
 public:
  InterpolationParser(std::string_view text, std::string_view key, const std::string& where)
      : text_(text), key_(key), where_(where), scanner_(text) {}

  Expression whole_text() { return unwrap(text("", 0)); }

  Expression whole_argument() {
    Expression result = argument(0);
    if (!scanner_.done()) fail();
    return result;
  }

 private:
  [[noreturn]] void fail() const {
    throw UserError({
        .what = fmt::format("malformed interpolation in '{}': in \"{}\", {}", key_, excerpt(text_),
                            scanner_.complaint()),
        .where = where_,
        .fix = R"(write ${group.key} or ${resolver:argument}; \${ is a literal "${")",
    });
  }

  /// Steps over a closing bracket. Blanks after it belong to whatever surrounds it.
  bool closes(std::string_view bracket) {
    scanner_.take_while(kBlanks);
    return scanner_.accept(bracket);
  }

  /// Text up to the closing `quote`, or to the end if there is none.
  Expression text(std::string_view quote, size_t depth) {
    Expression result{.kind = Kind::kText};
    while (quote.empty() ? !scanner_.done() : !scanner_.accept(quote)) {
      if (scanner_.done()) fail();
      if (scanner_.at("${")) {
        result.parts.push_back(interpolation(depth + 1));
      } else if (scanner_.at("\\")) {
        // Backslashes escape only where something special follows them.
        const std::string_view run = scanner_.take_while("\\");
        const bool special = scanner_.at("${") || scanner_.at_any(quote);
        append(result, special ? run.substr(0, run.size() / 2) : run);
        if (special && run.size() % 2 == 1) append(result, scanner_.take(1));
      } else {
        append(result, scanner_.take(1));
      }
    }
    return result;
  }

  Expression interpolation(size_t depth) {
    check_nesting(depth, where_);
    scanner_.accept_spaced("${");
    Expression path{.kind = Kind::kReference};
    const std::string_view dots = scanner_.take_while(".");
    append(path, dots);
    bool could_be_resolver = dots.empty();
    for (bool first = true;; first = false) {
      const bool bracket = scanner_.accept("[");
      if (!bracket && !first && !scanner_.accept(".")) break;
      if (!first) append(path, ".");
      could_be_resolver = key(path, depth) && could_be_resolver && !bracket;
      if (bracket && !scanner_.accept("]")) fail();
    }
    if (closes("}")) return path;
    if (!could_be_resolver || !scanner_.accept_spaced(":")) fail();
    Expression call{.kind = Kind::kCall};
    call.parts.push_back(std::move(path));
    sequence(call, "}", depth);
    return call;
  }

  /// Adds one key to `path`, and says whether a resolver's name could have it.
  bool key(Expression& path, size_t depth) {
    if (scanner_.at("${")) {
      path.parts.push_back(interpolation(depth + 1));
      return true;
    }
    const std::string_view name = scanner_.take_until("\\{}()[]:. \t'\"");
    if (name.empty()) fail();
    append(path, name);
    return is_identifier(name);
  }

  void sequence(Expression& into, std::string_view closing, size_t depth) {
    if (closes(closing)) return;
    do {
      const bool omitted = scanner_.at(",") || scanner_.at(closing);
      into.parts.push_back(omitted ? Expression{.kind = Kind::kText} : argument(depth));
    } while (scanner_.accept_spaced(","));
    if (!closes(closing)) fail();
  }

  Expression argument(size_t depth) {
    check_nesting(depth, where_);
    if (scanner_.at_any("'\"")) return text(scanner_.take(1), depth);
    if (scanner_.accept("[")) {
      Expression list{.kind = Kind::kList};
      sequence(list, "]", depth + 1);
      return list;
    }
    if (!scanner_.accept("{")) return unquoted(false, depth);
    Expression map{.kind = Kind::kMap};
    if (closes("}")) return map;
    do {
      map.parts.push_back(unquoted(true, depth));
      if (!scanner_.accept_spaced(":")) fail();
      map.parts.push_back(argument(depth + 1));
    } while (scanner_.accept_spaced(","));
    if (!closes("}")) fail();
    return map;
  }

  Expression unquoted(bool is_key, size_t depth) {
    Expression result{.kind = Kind::kText};
    while (true) {
      const std::string_view blanks = scanner_.take_while(kBlanks);
      if (scanner_.at_any(is_key ? ":" : ",]}")) break;
      append(result, blanks);
      if (!is_key && scanner_.at("${")) {
        result.parts.push_back(interpolation(depth + 1));
      } else if (const auto c = scanner_.take_unquoted()) {
        append(result, std::string(1, *c));
      } else {
        break;
      }
    }
    if (result.parts.empty()) fail();
    result = unwrap(std::move(result));
    if (const auto* word = result.literal.get<std::string>()) {
      result.literal = Value(override_scalar(*word));
    }
    return result;
  }

  std::string_view text_;
  std::string_view key_;
  const std::string& where_;
  Scanner scanner_;
};

void for_each_interpolation(const Value& value, const std::string& key,
                            const std::function<void(const Value&, const std::string&)>& visit) {
  if (is_interpolation(value)) {
    visit(value, key);
  } else if (const auto* list = value.get<Value::List>()) {
    for (const Value& item : *list) for_each_interpolation(item, key, visit);
  } else if (const auto* map = value.get<Value::Map>()) {
    for (const auto& [name, item] : *map) for_each_interpolation(item, join_path(key, name), visit);
  }
}

void collect_first_keys(const Expression& expression, std::set<std::string>& names) {
  // Resolvers such as oc.select take a path as their first argument.
  const Expression* path = expression.kind == Kind::kReference ? &expression : nullptr;
  if (expression.kind == Kind::kCall && expression.parts.size() > 1) path = &expression.parts[1];
  if (path != nullptr) {
    const Value& start = path->parts.empty() ? path->literal : path->parts.front().literal;
    if (const auto* text = start.get<std::string>()) {
      Scanner scanner(*text);
      scanner.take_while(".");
      names.emplace(scanner.take_until(".["));
    }
  }
  const size_t first = expression.kind == Kind::kCall ? 1 : 0;
  for (size_t i = first; i < expression.parts.size(); ++i) {
    collect_first_keys(expression.parts[i], names);
  }
}

}  // namespace

bool is_interpolation(const Value& value) {
  const auto* text = value.get<std::string>();
  return text != nullptr && text->find("${") != std::string::npos;
}

std::string escape_interpolations(std::string_view text) {
  std::string escaped;
  for (Scanner scanner(text); !scanner.done();) {
    const std::string_view run = scanner.take_while("\\");
    if (scanner.at("${")) escaped.append(run).push_back('\\');
    escaped.append(run).append(scanner.take(1));
  }
  return escaped;
}

Expression parse_interpolation(std::string_view text, std::string_view key,
                               const std::string& where) {
  return InterpolationParser(text, key, where).whole_text();
}

Expression parse_argument(std::string_view text, std::string_view key, const std::string& where) {
  return InterpolationParser(text, key, where).whole_argument();
}

void check_interpolations(const Value& value, const std::string& key) {
  for_each_interpolation(value, key, [](const Value& node, const std::string& path) {
    parse_interpolation(*node.get<std::string>(), path, node.origin());
  });
}

void collect_references(const Value& value, std::set<std::string>& names) {
  for_each_interpolation(value, "", [&names](const Value& node, const std::string& path) {
    try {
      collect_first_keys(parse_interpolation(*node.get<std::string>(), path, ""), names);
    } catch (const UserError&) {
      return;  // Whoever reads the value reports it.
    }
  });
}

}  // namespace fairtrain::config
