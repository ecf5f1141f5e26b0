#include "fairtrain/config/hydra/defaults_list.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/config/hydra/defaults_entry.h"
#include "fairtrain/config/hydra/hydra_node.h"
#include "fairtrain/config/hydra/resolver.h"
#include "fairtrain/config/limits.h"
#include "fairtrain/config/suggest.h"

namespace fairtrain::config {
namespace {

using Layers = std::vector<Layer>;

/// Walks the lists from their last entry to their first. That way an `override` entry, which
/// stands last, is known by the time the entry that it replaces is reached.
class Selector {
 public:
  Selector(SearchPath& files, Unchosen unchosen) : files_(files), unchosen_(unchosen) {}

  void add(const Override& change) {
    using Action = Override::Action;
    const Value& option = change.value;
    const bool deleting = change.action == Action::kDelete;
    if (change.action == Action::kAddOrAssign) {
      change.refuse(fmt::format("'++' does not apply to the config group '{}'", change.key),
                    "use GROUP=NAME to replace its choice, or +GROUP=NAME to add one");
    }
    if (option.get<std::string>() == nullptr &&
        !(deleting ? option.is_null() : option.get<Value::List>() != nullptr)) {
      change.refuse(fmt::format("the config group '{}' takes the name of a file, not {}",
                                change.key, to_json(option)),
                    fmt::format("quote a numeric name; '~{}' drops the group", change.target()));
    }
    if (change.action == Action::kAdd) {
      appended_.push_back({change.key, option, change.package, change.text, true});
    } else {
      (deleting ? deletions_ : replacements_)[change.target()] = {option, change.text, true};
    }
  }

  Selection select(const std::string& primary) {
    if (primary.empty() && !appended_.empty()) {
      throw UserError({"a config group needs a config to be added to", appended_.front().origin,
                       "name one with --config-name"});
    }
    const Layers from_primary = primary.empty() ? Layers() : visit_primary(primary);
    Layers layers;
    for (const HydraGroup& group : hydra_groups()) {
      DefaultsEntry entry{.group = group.name, .option = group.usual, .is_choice = true};
      replace_option(entry);
      append(layers, visit_each_option(entry, false));
    }
    append(layers, from_primary);
    refuse_unused();
    return {std::move(layers), std::move(choices_)};
  }

 private:
  Layers visit_primary(const std::string& primary) {
    DefaultsEntry root = DefaultsEntry::for_path(primary, files_.first().string());
    // Hydra would nest a config from a subfolder under that folder's name, where nothing reads it.
    const ConfigFile* file = files_.load(root.config_path());
    if (files_.dialect() == Dialect::kFairtrain && file != nullptr &&
        file->package.value_or("_group_") == "_group_") {
      root.package = "_global_";
    }
    return visit(root, false);
  }

  /// A request to replace or delete the entry with some override key.
  struct Request {
    Value option;
    std::string origin;
    bool from_command_line = false;
    bool used = false;
  };

  static void append(Layers& layers, const Layers& more) {
    layers.insert(layers.end(), more.begin(), more.end());
  }

  void replace_option(DefaultsEntry& entry) {
    const auto found = replacements_.find(entry.override_key());
    if (!entry.is_choice || found == replacements_.end()) return;
    found->second.used = true;
    entry.option = found->second.option;
    entry.origin = found->second.origin;
  }

  bool is_deleted(const DefaultsEntry& entry) {
    const auto found = deletions_.find(entry.override_key());
    if (!entry.is_choice || found == deletions_.end()) return false;
    if (!found->second.option.is_null() && found->second.option != entry.option) return false;
    found->second.used = true;
    return true;
  }

  [[noreturn]] static void refuse_repeat(const DefaultsEntry& entry) {
    const std::string key = entry.override_key();
    throw UserError({
        .what = fmt::format("the config group '{}' is chosen more than once", key),
        .where = entry.origin,
        .fix = fmt::format("replace a choice with {0}=NAME, or in a file with 'override {0}: NAME'",
                           key),
    });
  }

  /// The file that `entry` names. Null if it names none, which is allowed.
  const ConfigFile* open(const DefaultsEntry& entry) {
    if (entry.option.is_null()) return nullptr;
    const bool unchosen = entry.option.is_missing();
    if (unchosen && unchosen_ == Unchosen::kSkip) return nullptr;
    const ConfigFile* file = unchosen ? nullptr : files_.load(entry.config_path());
    if (file != nullptr || (entry.is_optional && !unchosen)) return file;

    const std::vector<std::string> options = files_.options(entry.group_path());
    throw UserError({
        .what = unchosen ? fmt::format("a choice is needed: add {}=NAME", entry.override_key())
                         : fmt::format("there is no config '{}'", entry.config_path()),
        .where = entry.origin,
        .fix = options.empty() ? fmt::format("{} holds no .yaml file",
                                             (files_.first() / entry.group_path()).string())
                               : offer_choices(to_text(entry.option), options),
    });
  }

  void enter(const DefaultsEntry& entry, const ConfigFile* file) {
    const auto is_same = [file](const auto& outer) { return outer.first == file; };
    if (std::any_of(including_.begin(), including_.end(), is_same)) {
      std::string chain;
      for (const auto& outer : including_) chain += outer.second + " -> ";
      throw UserError({"configs include each other in a cycle: " + chain + entry.config_path(),
                       entry.origin, "remove one of these defaults entries"});
    }
    including_.emplace_back(file, entry.config_path());
    check_nesting(including_.size(), entry.origin);
    if (++includes_ > kMaxIncludes) {
      throw UserError({fmt::format("defaults lists go past the limit of {} files", kMaxIncludes),
                       entry.origin, "look for a file that is included many times over"});
    }
  }

  /// The layers of the file that `entry` names. `interpolated` says that an interpolation chose
  /// this file, or one that includes it.
  Layers visit(const DefaultsEntry& entry, bool interpolated) {
    if (is_deleted(entry)) return {};
    if (entry.is_choice) {
      const Value* earlier = choices_.child(entry.override_key());
      if (earlier != nullptr && *earlier != entry.option) refuse_repeat(entry);
      choices_.put(entry.override_key(), entry.option);
    }
    const ConfigFile* file = open(entry);
    if (file == nullptr) return {};
    if (entry.is_choice && !included_.insert(entry.override_key()).second) refuse_repeat(entry);

    enter(entry, file);
    const Layer own{&file->content, entry.final_package(file->package)};
    check_nesting(split_path(own.package).size(), entry.origin);
    std::vector<DefaultsEntry> entries = read_list(*file, entry, own.package, interpolated);

    // Interpolations wait until the plain entries have made their choices.
    std::vector<Layers> parts(entries.size());
    std::vector<size_t> waiting;
    for (size_t i = entries.size(); i-- > 0;) {
      replace_option(entries[i]);
      if (entries[i].is_self()) {
        parts[i] = {own};
      } else if (is_interpolation(entries[i].option)) {
        waiting.push_back(i);
      } else {
        parts[i] = visit_each_option(entries[i], interpolated);
      }
    }
    for (const size_t i : waiting) parts[i] = visit(resolved(entries[i]), true);
    including_.pop_back();

    Layers layers;
    for (const Layers& part : parts) append(layers, part);
    return layers;
  }

  Layers visit_each_option(const DefaultsEntry& entry, bool interpolated) {
    const auto* names = entry.option.get<Value::List>();
    if (names == nullptr) return visit(entry, interpolated);
    Layers layers;
    for (auto name = names->rbegin(); name != names->rend(); ++name) {
      const Layers part = visit(at_path(entry, to_text(*name)), interpolated);
      layers.insert(layers.begin(), part.begin(), part.end());
    }
    return layers;
  }

  /// `entry`, naming by its path the config `name` of its group.
  static DefaultsEntry at_path(DefaultsEntry entry, const std::string& name) {
    const bool separate = !entry.group.empty() && entry.group != "/";
    const DefaultsEntry named =
        DefaultsEntry::for_path(entry.group + (separate ? "/" : "") + name, entry.origin);
    entry.group = named.group;
    entry.option = named.option;
    entry.is_choice = false;
    return entry;
  }

  /// An interpolation in a defaults list sees the choices made so far, and none of the config.
  DefaultsEntry resolved(DefaultsEntry entry) const {
    try {
      entry.option = Value(to_text(Resolver(choices_).resolve(entry.option, "defaults")));
    } catch (const UserError& error) {
      throw UserError({error.problems().front().what, entry.origin,
                       fmt::format("a defaults list can refer only to config groups: {}",
                                   fmt::join(leaf_paths(choices_), ", "))});
    }
    return entry.is_choice ? entry : at_path(entry, to_text(entry.option));
  }

  /// The entries of a file, `_self_` among them. Its `override` entries become requests.
  std::vector<DefaultsEntry> read_list(const ConfigFile& file, const DefaultsEntry& parent,
                                       const std::string& package, bool interpolated) {
    std::vector<DefaultsEntry> entries;
    const auto adopt = [&](DefaultsEntry entry) {
      entry.parent_group = parent.group_path();
      entry.parent_package = package;
      return entry;
    };
    std::string last_override;
    bool has_self = false;
    for (const Value& item : file.defaults) {
      const DefaultsEntry entry = adopt(DefaultsEntry::parse(item, files_.dialect()));
      if (entry.is_self()) {
        if (has_self) throw UserError({"'_self_' is listed twice", entry.origin, "keep one"});
        has_self = true;
      } else if (entry.is_override) {
        if (interpolated) {
          throw UserError(
              {fmt::format("'override {}' is in a config that an interpolation chose", entry.group),
               entry.origin, "move it to the file that has the interpolation"});
        }
        replacements_.emplace(entry.override_key(), Request{entry.option, entry.origin});
        if (!entry.group.starts_with("hydra/")) last_override = entry.group;
        continue;
      } else if (!last_override.empty()) {
        throw UserError({fmt::format("'override {}' comes before '{}' in a defaults list",
                                     last_override, entry.config_path()),
                         entry.origin, "put the override entries last"});
      }
      entries.push_back(entry);
    }
    if (!has_self) entries.push_back(DefaultsEntry::for_path("_self_", ""));
    if (including_.size() == 1) {
      for (const DefaultsEntry& entry : std::exchange(appended_, {})) {
        entries.push_back(adopt(entry));
      }
    }
    return entries;
  }

  void refuse_unused() const {
    for (const auto& [key, request] : replacements_) {
      if (request.used) continue;
      const std::string group = key.substr(0, key.find('@'));
      std::vector<std::string> similar;
      for (const auto& [chosen, option] : *choices_.get<Value::Map>()) {
        if (chosen.substr(0, chosen.find('@')) == group) similar.push_back(chosen);
      }
      throw UserError({
          .what = fmt::format("no defaults list has an entry '{}' to override", key),
          .where = request.origin,
          .fix = !similar.empty()            ? offer_choices(key, similar)
                 : request.from_command_line ? "to add one, write +" + request.origin
                                             : "to add one, remove the word 'override'",
      });
    }
    for (const auto& [key, request] : deletions_) {
      if (request.used) continue;
      const Value* chosen = choices_.child(key);
      throw UserError({
          .what = fmt::format("no defaults list has such an entry '{}' to delete", key),
          .where = request.origin,
          .fix = chosen != nullptr ? fmt::format("its choice is {}", to_json(*chosen))
                                   : "remove the override",
      });
    }
  }

  SearchPath& files_;
  Unchosen unchosen_;
  std::map<std::string, Request> replacements_;
  std::map<std::string, Request> deletions_;
  std::vector<DefaultsEntry> appended_;

  Value choices_{Value::Map()};
  /// Override keys whose file has been included.
  std::set<std::string> included_;
  /// The files being expanded, outermost first, with their names.
  std::vector<std::pair<const ConfigFile*, std::string>> including_;
  size_t includes_ = 0;
};

}  // namespace

bool is_group_override(const Override& change, const SearchPath& files) {
  return change.value.get<Value::Map>() == nullptr && files.has_group(change.key);
}

Selection select_layers(SearchPath& files, const std::string& primary,
                        const std::vector<Override>& overrides, Unchosen unchosen) {
  Selector selector(files, unchosen);
  for (const Override& change : overrides) {
    if (is_group_override(change, files)) selector.add(change);
  }
  return selector.select(primary);
}

}  // namespace fairtrain::config
