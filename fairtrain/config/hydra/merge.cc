#include "fairtrain/config/hydra/merge.h"

#include <algorithm>
#include <unordered_map>

#include "fairtrain/base/error.h"
#include "fairtrain/config/convert.h"
#include "fairtrain/config/fairseq/options.h"
#include "fairtrain/config/hydra/resolver.h"
#include "fairtrain/config/hydra/scanner.h"
#include "fairtrain/config/suggest.h"

namespace fairtrain::config {
namespace {

using Action = Override::Action;

/// The node that `path` leads to. A broken interpolation on the way counts as itself: later
/// overrides or fairseq's defaults may yet mend it.
std::optional<Value> look_up(const Value& config, const std::string& path) {
  Resolver resolver(config);
  const Value* node = nullptr;
  try {
    node = resolver.peek(path);
  } catch (const UserError&) {
    node = config.find(path);
  }
  return node != nullptr ? std::optional(*node) : std::nullopt;
}

/// Python's equality, to which 1 and 1.0 are the same, and "1" is not.
bool same_value(const Value& a, const Value& b) {
  if (!a.is_container()) {
    const bool text = a.get<std::string>() != nullptr || b.get<std::string>() != nullptr;
    return text || b.is_container() ? a == b : equivalent(a, b);
  }
  if (a.data().index() != b.data().index()) return false;
  if (const auto* list = a.get<Value::List>()) {
    const Value::List& other = *b.get<Value::List>();
    return std::equal(list->begin(), list->end(), other.begin(), other.end(), same_value);
  }
  for (const auto& [key, item] : *a.get<Value::Map>()) {
    if (b.child(key) == nullptr || !same_value(item, *b.child(key))) return false;
  }
  return a.get<Value::Map>()->size() == b.get<Value::Map>()->size();
}

class Editor {
 public:
  /// `closed` refuses keys that the config does not have yet.
  Editor(Value& config, bool closed) : config_(config), closed_(closed) {}

  void merge(Value& into, const Value& from, const std::string& path) {
    if (from.is_missing()) return;
    if (from.is_container()) copy_target(into, path);
    if (!from.is_container() || !into.is_container()) {
      into = from;
      return;
    }
    if (into.data().index() != from.data().index()) {
      throw UserError({
          .what = fmt::format("'{}' is {}, and cannot be merged with {}", path, shape(into),
                              shape(from)),
          .where = from.origin(),
          .fix = fmt::format("give it {}", shape(into)),
      });
    }
    auto* entries = into.get<Value::Map>();
    if (entries == nullptr) {
      into = from;
      return;
    }
    std::unordered_map<std::string, size_t> places;
    for (const auto& entry : *entries) places.emplace(entry.first, places.size());
    for (const auto& [key, value] : *from.get<Value::Map>()) {
      if (const auto place = places.find(key); place != places.end()) {
        merge((*entries)[place->second].second, value, join_path(path, key));
      } else {
        check_new_key(join_path(path, key), value.origin());
        entries->emplace_back(key, value);
      }
    }
  }

  /// `through_links` lets a key be set inside a copy of the group that an interpolation points at.
  void assign(const std::string& key, const Value& value, bool through_links) {
    Value* node = &config_;
    std::string path;
    for (const std::string& name : split_path(key)) {
      if (through_links) copy_target(*node, path);
      if (!node->is_container()) *node = Value(Value::Map(), value.origin());
      Value* next = node->child(name);
      if (next == nullptr && node->get<Value::List>() != nullptr) {
        throw UserError({
            .what = fmt::format("the list '{}' has no item '{}'", path, name),
            .where = value.origin(),
            .fix = fmt::format("it has {}, numbered from 0; or replace it with {}=[...]",
                               node->get<Value::List>()->size(), path),
        });
      }
      if (next == nullptr) check_new_key(key, value.origin());
      node = next != nullptr ? next : &node->put(name, Value());
      path = join_path(path, name);
    }
    if (node->is_container() && value.is_container()) {
      merge(*node, value, key);
    } else {
      *node = value;
    }
  }

 private:
  static std::string_view shape(const Value& container) {
    return container.get<Value::List>() != nullptr ? "a list" : "a map";
  }

  /// Replaces an interpolation that points at a container by a copy, which can then be changed.
  void copy_target(Value& node, const std::string& path) const {
    if (!is_interpolation(node)) return;
    if (auto target = look_up(config_, path); target && target->is_container()) {
      node = std::move(*target);
    }
  }

  void check_new_key(const std::string& key, const std::string& origin) const {
    if (!closed_) return;
    const std::string guess = did_you_mean(key, leaf_paths(config_));
    throw UserError({
        .what = fmt::format("the config has no key '{}'", key),
        .where = origin,
        .fix = guess.empty() ? "to add it, write +" + origin : guess,
    });
  }

  Value& config_;
  bool closed_;
};

void delete_key(Value& config, const Override& change, Dialect dialect) {
  const auto current = look_up(config, change.key);
  const bool empty = current && (current->is_null() || current->is_missing());
  if (!current || (empty && dialect == Dialect::kHydra)) {
    const std::string guess = current ? "" : did_you_mean(change.key, leaf_paths(config));
    change.refuse(fmt::format("'{}' has no value to delete", change.key),
                  guess.empty() ? "remove the override" : guess);
  }
  if (!change.value.is_null()) {
    const Value resolved = *Resolver(config).get(change.key);
    if (!same_value(resolved, change.value)) {
      change.refuse(fmt::format("'{}' is {}, not {}, so it is not deleted", change.key,
                                excerpt(to_json(resolved)), excerpt(to_json(change.value))),
                    fmt::format("'~{}' deletes it whatever it is", change.key));
    }
  }
  std::vector<std::string> keys = split_path(change.key);
  const std::string last = keys.back();
  keys.pop_back();
  Value* parent = &config;
  for (const std::string& key : keys) parent = parent != nullptr ? parent->child(key) : nullptr;
  if (parent == nullptr || parent->get<Value::Map>() == nullptr) {
    change.refuse(fmt::format("'{}' is part of a list or of an interpolation", change.key),
                  "replace the whole value instead of deleting a part");
  }
  parent->erase(last);
}

void check_can_add(const Value& config, const Override& change) {
  if (change.value.is_container()) return;
  const auto current = look_up(config, change.key);
  if (!current || current->is_null() || current->is_missing()) return;
  change.refuse(
      fmt::format("cannot add '{}', which is already {}{}", change.key, excerpt(to_json(*current)),
                  current->origin().empty() ? "" : " (" + current->origin() + ")"),
      fmt::format("write {} to change it, or +{} to set it either way", change.text.substr(1),
                  change.text));
}

}  // namespace

void merge_file(Value& config, const Value& content, const std::string& package) {
  if (package.empty() && content.get<Value::Map>() == nullptr) {
    throw UserError(
        {"the top of a config is a list", content.origin(), "write 'KEY: VALUE' lines"});
  }
  Value placed;
  placed.set(package, content);
  Editor(config, false).merge(config, placed, "");
}

void spell_out_names(Value& config) {
  for (auto& [group, value] : *config.get<Value::Map>()) {
    if ((!has_components(group) && group != "bpe") || value.get<std::string>() == nullptr ||
        value.is_missing() || is_interpolation(value))
      continue;
    value = Value(Value::Map{{"_name", value}}, value.origin());
  }
}

void apply_override(Value& config, const Override& change, Dialect dialect) {
  if (change.package) {
    change.refuse(fmt::format("'{}' is not a config group, so it takes no '@'", change.key),
                  "a config group is a folder in the config folder");
  }
  if (change.action == Action::kDelete) return delete_key(config, change, dialect);
  const bool lenient = dialect == Dialect::kFairtrain;
  if (lenient && has_components(change.key) && change.value.get<std::string>() != nullptr &&
      !is_interpolation(change.value)) {
    // To fairseq, `criterion=ctc` chooses from a config group of components.
    return Editor(config, false).assign(change.key + "._name", change.value, true);
  }
  if (change.action == Action::kAdd) check_can_add(config, change);
  // Hydra's own keys are checked against its schema afterwards.
  const bool closed =
      !lenient && change.action == Action::kAssign && !change.key.starts_with("hydra.");
  Editor(config, closed).assign(change.key, change.value, lenient);
}

}  // namespace fairtrain::config
