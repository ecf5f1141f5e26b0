#include "fairtrain/config/hydra/resolver.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <ctime>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/hydra/scanner.h"
#include "fairtrain/config/scalar.h"
#include "fairtrain/config/suggest.h"

namespace fairtrain::config {
namespace {

using Kind = Expression::Kind;

struct Signature {
  std::string_view name;
  size_t most_arguments;
};

constexpr std::array<Signature, 11> kResolvers{{
    {"oc.env", 2},
    {"oc.select", 2},
    {"oc.decode", 1},
    {"oc.create", 1},
    {"oc.deprecated", 2},
    {"oc.dict.keys", 1},
    {"oc.dict.values", 1},
    {"env", 2},
    {"now", 1},
    {"hydra", 1},
    {"bundled", 1},
}};

std::string dotted(const std::vector<std::string>& path) {
  return fmt::format("{}", fmt::join(path, "."));
}

/// The clock is read once in a process, so that all uses and all jobs of a sweep agree.
std::string format_start_time(std::string pattern) {
  static const auto now = std::chrono::system_clock::now();
  // Python's strftime also has %f, for the microseconds.
  const int64_t microseconds = now.time_since_epoch() / std::chrono::microseconds(1) % 1'000'000;
  for (size_t at = 0; (at = pattern.find('%', at)) != std::string::npos; at += 2) {
    if (pattern[at + 1] == 'f') pattern.replace(at, 2, fmt::format("{:06}", microseconds));
  }
  const std::time_t start = std::chrono::system_clock::to_time_t(now);
  std::tm local{};
  localtime_r(&start, &local);
  std::string text(256 + 16 * pattern.size(), '\0');
  text.resize(std::strftime(text.data(), text.size(), pattern.c_str(), &local));
  return text;
}

/// Keeps an item on a stack for the length of a scope.
template <class T>
class Pushed {
 public:
  Pushed(std::vector<T>& stack, T item) : stack_(stack) { stack_.push_back(item); }
  ~Pushed() { stack_.pop_back(); }
  Pushed(const Pushed&) = delete;
  Pushed& operator=(const Pushed&) = delete;

 private:
  std::vector<T>& stack_;
};

}  // namespace

std::optional<Value> Resolver::get(std::string_view path) {
  const auto place = descend(root_, split_path(path));
  if (!place) return std::nullopt;
  return expand(*place, 0, false);
}

Value Resolver::get_top(const std::string& key) {
  return expand({root_.child(key), {key}}, 0, false);
}

const Value* Resolver::peek(std::string_view path) {
  const auto place = descend(root_, split_path(path));
  return place ? follow(*place).node : nullptr;
}

Value Resolver::resolve(const Value& value, std::string_view path) {
  // Results are remembered by address, so the node must last as long as the resolver.
  return expand({&computed_.emplace_back(value), split_path(path)}, 0, false);
}

void Resolver::fail(const Place& at, const std::string& why, std::string fix) {
  throw UserError({
      .what = fmt::format("cannot resolve '{}', which is \"{}\": {}", dotted(at.path),
                          excerpt(to_text(*at.node)), why),
      .where = at.node->origin(),
      .fix = std::move(fix),
  });
}

std::optional<Resolver::Place> Resolver::descend(const Value& tree,
                                                 const std::vector<std::string>& path) {
  Place place{&tree};
  for (const std::string& key : path) {
    place = follow(place);
    place.node = place.node->child(key);
    if (place.node == nullptr) return std::nullopt;
    place.path.push_back(key);
  }
  return place;
}

Resolver::Place Resolver::follow(const Place& place) {
  if (place.computed || !is_interpolation(*place.node)) return place;
  if (const auto known = followed_.find(place.node); known != followed_.end()) return known->second;

  std::string cycle;
  for (const Place* outer : active_) {
    if (!cycle.empty() || outer->node == place.node) cycle += dotted(outer->path) + " -> ";
  }
  if (!cycle.empty()) {
    fail(place, "interpolations form a cycle, " + cycle + dotted(place.path),
         "give one of them a value");
  }
  const Pushed<const Place*> pushed(active_, &place);
  check_nesting(active_.size(), place.node->origin());
  const Expression expression = parse_interpolation(*place.node->get<std::string>(),
                                                    dotted(place.path), place.node->origin());
  return followed_[place.node] = evaluate(expression, place);
}

Value Resolver::expand(const Place& place, size_t depth, bool copying) {
  const Place target = follow(place);
  const std::string& origin = place.node->origin();
  copying = copying || target.node != place.node;
  if (target.computed || !target.node->is_container()) {
    if (copying) budget_.spend(*target.node, depth, origin);
    return Value(target.node->data(), origin);
  }
  for (const Place* outer : active_) {
    if (outer->node == target.node) {
      fail(place, "it leads to a group that contains it, which is a cycle",
           "point it at a single key");
    }
  }
  if (copying) budget_.spend(Value(), depth, origin);

  const Pushed<const Place*> pushed(active_, &target);
  const auto expand_child = [&](const Value& node, std::string key) {
    Place child{&node, target.path};
    child.path.push_back(std::move(key));
    return expand(child, depth + 1, copying);
  };
  if (const auto* items = target.node->get<Value::List>()) {
    Value::List list;
    for (const Value& item : *items) {
      list.push_back(expand_child(item, std::to_string(list.size())));
    }
    return Value(std::move(list), origin);
  }
  Value::Map map;
  for (const auto& [key, item] : *target.node->get<Value::Map>()) {
    map.emplace_back(key, expand_child(item, key));
  }
  return Value(std::move(map), origin);
}

Resolver::Place Resolver::keep(Value value, const Place& at) {
  budget_.spend(value, 0, at.node->origin());
  return {&computed_.emplace_back(std::move(value)), at.path, true};
}

Resolver::Place Resolver::evaluate(const Expression& expression, const Place& at) {
  const std::vector<Expression>& parts = expression.parts;
  switch (expression.kind) {
    case Kind::kLiteral:
      return keep(expression.literal, at);
    case Kind::kReference:
      return require(spell_key(expression, at), at);
    case Kind::kCall:
      return call(expression, at);
    case Kind::kText: {
      std::string text;
      for (size_t i = 0; i < parts.size() && text.size() <= kMaxBytes; ++i) {
        text += to_text(*evaluate(parts[i], at).node);
      }
      return keep(Value(std::move(text)), at);
    }
    case Kind::kList: {
      Value::List list;
      for (const Expression& part : parts) list.push_back(expand(evaluate(part, at), 0, true));
      return keep(Value(std::move(list)), at);
    }
    case Kind::kMap:
      break;
  }
  Value map{Value::Map()};
  for (size_t i = 0; i < parts.size(); i += 2) {
    map.put(to_key(parts[i].literal), expand(evaluate(parts[i + 1], at), 0, true));
  }
  return keep(std::move(map), at);
}

std::string Resolver::spell_key(const Expression& reference, const Place& at) {
  std::string key;
  for (const Expression& part : reference.parts) {
    const Value& piece = part.kind == Kind::kLiteral ? part.literal : *evaluate(part, at).node;
    if (part.kind != Kind::kLiteral) budget_.spend(piece, 0, at.node->origin());
    if (piece.get<std::string>() == nullptr) {
      fail(at, fmt::format("a key must be text, but the inner part gives {}", to_json(piece)),
           "quote that value");
    }
    key += *piece.get<std::string>();
  }
  return key;
}

std::optional<Resolver::Place> Resolver::select(std::string_view key, const Place& at) {
  Scanner scanner(key);
  const size_t levels_up = scanner.take_while(".").size();
  if (levels_up > at.path.size()) return std::nullopt;
  std::vector<std::string> path;
  if (levels_up > 0) path.assign(at.path.begin(), at.path.end() - levels_up);
  scanner.accept("[");
  for (std::string& name :
       split_path(replace_all(replace_all(scanner.rest(), "[", "."), "]", ""))) {
    path.push_back(std::move(name));
  }
  auto place = descend(root_, path);
  if (!place && defaults_ != nullptr) place = descend(*defaults_, path);
  return place;
}

Resolver::Place Resolver::require(std::string_view key, const Place& at) {
  const auto place = select(key, at);
  if (!place && key.starts_with("hydra.run.dir")) {
    fail(at, "'hydra.run.dir' is not set, and its default depends on the resolved options",
         "add hydra.run.dir=FOLDER to the command");
  }
  if (!place) {
    std::vector<std::string> known = leaf_paths(root_);
    if (defaults_ != nullptr) {
      for (std::string& path : leaf_paths(*defaults_)) known.push_back(std::move(path));
    }
    const std::string guess = did_you_mean(key, known);
    fail(at, fmt::format("'{}' is not set", excerpt(key)),
         guess.empty() ? "set it, or correct the name" : guess);
  }
  if (place->node->is_missing()) {
    fail(at, fmt::format("'{}' is still ???", key),
         fmt::format("add {}=VALUE to the command", dotted(place->path)));
  }
  return follow(*place);
}

Resolver::Place Resolver::call(const Expression& expression, const Place& at) {
  const std::string name = spell_key(expression.parts.front(), at);
  const auto* signature = std::find_if(kResolvers.begin(), kResolvers.end(),
                                       [&](const Signature& known) { return known.name == name; });
  if (signature == kResolvers.end()) {
    std::vector<std::string> names;
    names.reserve(kResolvers.size());
    for (const Signature& known : kResolvers) names.emplace_back(known.name);
    fail(at, fmt::format("there is no resolver '{}'", name), offer_choices(name, names));
  }
  Value::List arguments;
  for (size_t i = 1; i < expression.parts.size(); ++i) {
    arguments.push_back(expand(evaluate(expression.parts[i], at), 0, true));
  }
  if (arguments.empty() || arguments.size() > signature->most_arguments) {
    fail(at,
         fmt::format("{} takes {}, not {}", name,
                     signature->most_arguments == 1 ? "one argument" : "one or two arguments",
                     arguments.size()),
         "quote an argument that has a comma in it");
  }
  const Value& first = arguments.front();
  if (first.get<std::string>() != nullptr) return call_on_text(name, arguments, at);
  if (name == "oc.create" && first.is_container()) return keep(first, at);
  if ((name == "oc.create" || name == "oc.decode") && first.is_null()) return keep(first, at);
  fail(at, fmt::format("{} takes text, not {}", name, to_json(first)), "quote the argument");
}

Resolver::Place Resolver::call_on_text(const std::string& name, const Value::List& arguments,
                                       const Place& at) {
  const std::string& text = *arguments.front().get<std::string>();
  const Value fallback = arguments.size() > 1 ? arguments[1] : Value();
  if (name == "now") return keep(Value(format_start_time(text)), at);
  if (name == "bundled") return keep(Value(bundled_path(text).string()), at);
  if (name == "hydra") return require("hydra." + text, at);
  if (name == "oc.env" || name == "env") {
    // Hydra 1.0's `env` gives numbers and booleans their type; `oc.env` always gives text.
    const bool typed = name == "env";
    if (const char* found = std::getenv(text.c_str())) {
      return keep(Value(typed ? override_scalar(found) : std::string(found)), at);
    }
    if (arguments.size() == 1) {
      fail(at, fmt::format("the environment variable {} is not set", text),
           fmt::format("export it, or give a default: ${{{}:{},DEFAULT}}", name, text));
    }
    return keep(typed || fallback.is_null() ? fallback : Value(to_text(fallback)), at);
  }
  if (name == "oc.select") {
    const auto place = select(text, at);
    return place && !place->node->is_missing() ? follow(*place) : keep(fallback, at);
  }
  if (name == "oc.decode") {
    // The text may call oc.decode again, without end.
    const Pushed<const Place*> pushed(active_, &at);
    check_nesting(active_.size(), at.node->origin());
    return evaluate(parse_argument(text, dotted(at.path), at.node->origin()), at);
  }
  if (name == "oc.create") {
    Place created = keep(parse_yaml(text, at.node->origin()), at);
    created.computed = !created.node->is_container();
    return created;
  }

  Place target = require(text, at);
  if (name == "oc.deprecated") {
    log::notice("'{}' is deprecated in favour of '{}'", dotted(at.path), text);
    return target;
  }
  const auto* map = target.node->get<Value::Map>();
  if (map == nullptr) fail(at, fmt::format("'{}' is not a map", text), "name a group of keys");
  Value::List items;
  for (const auto& [key, item] : *map) {
    Place entry{&item, target.path, target.computed};
    entry.path.push_back(key);
    items.push_back(name == "oc.dict.keys" ? Value(key) : expand(entry, 0, true));
  }
  return keep(Value(std::move(items)), at);
}

}  // namespace fairtrain::config
