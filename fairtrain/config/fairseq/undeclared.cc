// Decides what becomes of each key that nobody declared: an error, a notice or nothing.

#include <algorithm>
#include <array>

#include <fmt/ranges.h>

#include "fairtrain/config/convert.h"
#include "fairtrain/config/fairseq/options.h"
#include "fairtrain/config/hydra/hydra_node.h"
#include "fairtrain/config/hydra/scanner.h"
#include "fairtrain/config/reader_state.h"
#include "fairtrain/config/suggest.h"

namespace fairtrain::config {
namespace {

/// Holds the config of the pre-training run whose model is being fine-tuned.
constexpr std::string_view kPretraining = "model.w2v_args";

/// fairseq's other groups. Training reads none of them, unless `ema.store_ema` is set.
constexpr std::array<std::string_view, 9> kOtherGroups{
    "bmuf",       "bpe",         "ema",     "eval_lm",  "job_logging_cfg",
    "generation", "interactive", "scoring", "tokenizer"};

std::string located(const std::string& text, const Value& value) {
  return value.origin().empty() || value.origin() == text
             ? text
             : fmt::format("{} ({})", text, value.origin());
}

class Judge {
 public:
  explicit Judge(ReaderState& state) : state_(state) {
    collect_references(state.config, variables_);
    const Value* recorded = state.config.find(kVariablesPath);
    if (recorded != nullptr && recorded->get<Value::List>() != nullptr) {
      for (const Value& name : *recorded->get<Value::List>()) variables_.insert(to_text(name));
    }
  }

  Findings run() {
    if (const auto* groups = state_.config.get<Value::Map>()) {
      for (const auto& [name, value] : *groups) {
        if (name != "hydra") visit("", name, value);
      }
    }
    if (!ignored_.empty())
      notice(fmt::format("these options have no effect: {}", fmt::join(ignored_, ", ")));
    if (names_launcher(state_.config)) {
      notice("the config names a Hydra launcher, which is not used: the job runs locally");
    }
    for (const char* key : {"hydra.job.env_set", "hydra.callbacks", "hydra.job.chdir"}) {
      const Value* setting = state_.config.find(key);
      if (setting != nullptr && (*setting == Value(true) || !leaf_paths(*setting).empty())) {
        notice(fmt::format("{} has no effect in fairtrain", key));
      }
    }
    if (const Value* folder = state_.config.find("hydra.output_subdir");
        folder != nullptr && *folder != *hydra_defaults().find("hydra.output_subdir")) {
      notice("hydra.output_subdir has no effect in fairtrain");
    }
    for (const Problem& typo : unknown_hydra_keys(state_.config)) {
      notice(fmt::format("{} ({}), so it has no effect; {}", typo.what, typo.where, typo.fix));
    }
    return std::move(findings_);
  }

 private:
  void notice(std::string text) { findings_.notices.push_back(std::move(text)); }

  void refuse(std::string what, const Value& value, std::string fix) {
    findings_.problems.push_back({std::move(what), value.origin(), std::move(fix)});
  }

  /// The `_name` in force in `group`, or nothing.
  std::string component_of(const std::string& group) {
    const std::string key = group + "._name";
    const auto* declared = state_.find(key);
    const Value* name = declared != nullptr ? &declared->in_force : state_.config.find(key);
    return name != nullptr && !name->is_null() ? to_text(*name) : "";
  }

  /// fairseq's options for the group at `path`, or null.
  const FairseqGroup* fairseq_group(const std::string& path) {
    if (!path.starts_with(std::string(kPretraining) + '.')) {
      return find_fairseq_group(path, component_of(path));
    }
    const std::string group = path.substr(kPretraining.size() + 1);
    std::string component = component_of(path);
    if (component.empty()) component = pretraining_component(component_of("model"), group);
    return find_fairseq_group(group, component);
  }

  bool is_group(const std::string& key) {
    const std::string prefix = key + '.';
    return key == kPretraining || has_components(key) || fairseq_group(key) != nullptr ||
           std::any_of(state_.declared.begin(), state_.declared.end(),
                       [&](const auto& option) { return option.info.key.starts_with(prefix); });
  }

  void visit(const std::string& group, const std::string& name, const Value& value) {
    const std::string key = join_path(group, name);
    try {
      if (name.find('.') != std::string::npos) {
        refuse(fmt::format("the key '{}' has a dot in it", name), value,
               "in YAML, write each part on its own line, indented under the one before");
      } else if (state_.find(key) == nullptr && state_.without_effect.contains(key)) {
        if (!value.is_null() && !value.is_missing()) ignored_.push_back(key);
      } else if (state_.find(key) == nullptr) {
        is_group(key) ? visit_group(key, value) : visit_option(group, name, value);
      }
    } catch (const UserError& error) {
      for (const Problem& problem : error.problems()) state_.report(key, problem);
    }
  }

  void visit_group(const std::string& key, const Value& value) {
    // After a wrong `_name`, the other keys would be judged against the wrong component.
    if (state_.refused.contains(key + "._name")) return;
    const Value* group = state_.resolver.peek(key);
    if (group == nullptr || group->is_null()) return;
    if (const auto* entries = group->get<Value::Map>()) {
      for (const auto& [name, entry] : *entries) visit(key, name, entry);
    } else {
      refuse(fmt::format("'{}' is a group of options, not {}", key, excerpt(to_json(*group))),
             value,
             has_components(key) ? fmt::format("choose with {}._name=NAME", key)
                                 : fmt::format("set one of them with {}.KEY=VALUE", key));
    }
  }

  void visit_option(const std::string& group, const std::string& name, const Value& value) {
    const bool is_search = group == "generation" || group == "task.eval_wer_config";
    const FairseqGroup* known = is_search ? &fairseq_search_options() : fairseq_group(group);
    if (name == "_name" && (value.is_null() || known != nullptr)) return;
    if (known != nullptr) {
      const FairseqOption* option = known->find(name);
      if (option == nullptr) option = find_in_other_versions(*known, name);
      if (option != nullptr) return judge_lacking(join_path(group, name), *option, value);
    }
    if (group.empty() && variables_.contains(name)) return;
    const bool other = std::count(kOtherGroups.begin(), kOtherGroups.end(), name) > 0;
    if (other && (group.empty() || group == kPretraining)) {
      return judge_other_group(join_path(group, name), value);
    }
    const std::vector<std::string> leaves = leaf_paths(value);
    if (leaves.empty()) refuse_unknown(group, name, value);
    for (const std::string& leaf : leaves) {
      const Value* node = value.find(leaf);
      refuse_unknown(group, join_path(name, leaf), node != nullptr ? *node : value);
    }
  }

  /// The default of the option at `key`. One that is an interpolation follows its target.
  std::optional<Value> default_of(const std::string& key, const FairseqOption& option) {
    if (!is_interpolation(option.fallback)) return option.fallback;
    const std::string& text = *option.fallback.get<std::string>();
    const std::string target = text.substr(2, text.size() - 3);
    if (const auto* declared = state_.find(target)) {
      if (state_.refused.contains(target)) return std::nullopt;
      return declared->in_force;
    }
    const Value* given = state_.resolver.peek(target);
    if (given == nullptr) given = state_.defaults.find(target);
    if (given == nullptr || given->is_missing()) return std::nullopt;
    return state_.resolver.resolve(option.fallback, key);
  }

  static bool is_at(const Value& given, const Value& fallback) {
    const auto* entries = given.get<Value::Map>();
    if (entries == nullptr) return equivalent(given, fallback);
    return std::all_of(entries->begin(), entries->end(), [&](const auto& entry) {
      const Value* below = fallback.child(entry.first);
      return entry.first == "_name" || (below != nullptr && is_at(entry.second, *below));
    });
  }

  void judge_lacking(const std::string& key, const FairseqOption& option, const Value& value) {
    // Merged over fairseq's defaults, "???" would leave the default in place.
    if (option.effect == Effect::kNeedless || value.is_missing() || value == option.fallback)
      return;
    const bool of_pretraining = key.starts_with(kPretraining);
    const bool matters =
        option.effect == Effect::kEncoder || (option.effect == Effect::kResult && !of_pretraining);
    const std::optional<Value> given = state_.resolver.get(key);
    const std::optional<Value> fallback = default_of(key, option);
    if (!given || !fallback || is_at(*given, *fallback)) return;

    const std::string setting = fmt::format("{}={}", key, excerpt(to_key(*given)));
    if (!matters) return notice(located(setting, value) + " has no effect in fairtrain");
    std::string fix = "remove it";
    if (is_interpolation(option.fallback)) {
      fix += fmt::format(": it always follows {}, which is {}", to_text(option.fallback),
                         to_json(*fallback));
    } else if (!fallback->is_missing()) {
      fix += fmt::format(", or leave it at its default, {}", to_json(*fallback));
    }
    refuse(fmt::format("fairtrain lacks fairseq's {}, which would change the result", setting),
           value, std::move(fix));
  }

  void judge_other_group(const std::string& key, const Value& value) {
    const Value* averaging = key == "ema" ? state_.resolver.peek("ema.store_ema") : nullptr;
    if (averaging != nullptr && !equivalent(*averaging, Value(false))) {
      refuse("fairtrain lacks fairseq's ema.store_ema, which would change the result", *averaging,
             "remove it");
    } else if (!value.is_null()) {
      notice(located(fmt::format("the group '{}'", key), value) + " has no effect in fairtrain");
    }
  }

  /// Every key that could have been meant, ours before fairseq's.
  std::vector<std::string> known_keys() const {
    std::vector<std::string> keys = leaf_paths(state_.defaults);
    for (const auto& option : state_.declared) keys.insert(keys.begin(), option.info.key);
    return keys;
  }

  void refuse_unknown(const std::string& group, const std::string& name, const Value& value) {
    const std::string key = join_path(group, name);
    if (constexpr std::string_view kPrefix = "override.";
        group.empty() && key.starts_with(kPrefix)) {
      return refuse(fmt::format("'{}' would do nothing: training never reads 'override'", key),
                    value, fmt::format("write {}={}", key.substr(kPrefix.size()), to_key(value)));
    }
    std::string fix = did_you_mean(key, known_keys());
    for (const FairseqGroup& other : fairseq_groups()) {
      if (other.group != group || other.find(name) == nullptr) continue;
      fix = fmt::format("it belongs to {}._name={}; remove it, or drop it with '~{}'{}{}", group,
                        other.component, key, fix.empty() ? "" : ", or ", fix);
      break;
    }
    if (fix.empty()) {
      fix = group.empty() ? "remove it; a key of your own must be used by some ${...}"
                          : "remove it, or look up the right name with --help";
    }
    refuse(fmt::format("unknown option '{}'", key), value, std::move(fix));
  }

  ReaderState& state_;
  std::set<std::string> variables_;
  std::vector<std::string> ignored_;
  Findings findings_;
};

}  // namespace

Findings judge_undeclared(ReaderState& state) { return Judge(state).run(); }

}  // namespace fairtrain::config
