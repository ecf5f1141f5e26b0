#include "fairtrain/config/fairseq/flags.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "fairtrain/base/error.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/convert.h"
#include "fairtrain/config/fairseq/options.h"
#include "fairtrain/config/hydra/interpolation.h"
#include "fairtrain/config/hydra/scanner.h"
#include "fairtrain/config/scalar.h"
#include "fairtrain/config/suggest.h"

namespace fairtrain::config {
namespace {

using Texts = std::vector<std::string>;

/// fairseq's other and older spellings.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kAliases{{
    {"-s", "--source-lang"},
    {"-t", "--target-lang"},
    {"--relu-dropout", "--activation-dropout"},
    {"-a", "--arch"},
    {"--max-sentences", "--batch-size"},
    {"--max-sentences-valid", "--batch-size-valid"},
    {"--nval", "--max-valid-steps"},
    {"--combine-val", "--combine-valid-subsets"},
    {"--save-async", "--write-checkpoints-asynchronously"},
}};

/// The flag with which a patch to fairseq chose gossip.
constexpr std::string_view kAveraging = "--dist-avg";

/// An argument, split at a `=` if it is a flag.
struct Word {
  std::string flag;
  std::optional<std::string> value;

  explicit Word(const std::string& argument) {
    if (!argument.starts_with("--") && argument != "-a" && argument != "-s" && argument != "-t")
      return;
    const size_t equals = argument.find('=');
    flag = replace_all(argument.substr(0, equals), "_", "-");
    if (equals != std::string::npos) value = argument.substr(equals + 1);
    for (const auto& [alias, usual] : kAliases) {
      if (flag == alias) flag = usual;
    }
  }
};

struct Flag {
  std::string key;
  /// As in OptionInfo. Empty for an option of fairseq's whose default does not tell.
  std::string type;
  /// fairseq-train's switch for an option that is on by default turns it off.
  bool turns_off = false;
};

/// The value of the flag at `at`: what follows its `=`, or else the next argument.
std::optional<std::string> value_at(const Texts& arguments, size_t at) {
  if (const Word word(arguments[at]); word.value) return word.value;
  if (at + 1 == arguments.size() || !Word(arguments[at + 1]).flag.empty()) return std::nullopt;
  return arguments[at + 1];
}

/// By group, the components that flags name. Their other flags mean nothing if they do not exist.
std::map<std::string, std::string> chosen_components(const Texts& arguments,
                                                     const Declarations& declarations) {
  std::map<std::string, std::string> chosen;
  std::vector<Problem> problems;
  for (const OptionInfo& option : declarations.options) {
    if (!option.key.ends_with("._name")) continue;
    const std::string group = split_path(option.key).front();
    for (size_t at = 0; at < arguments.size(); ++at) {
      const auto name = value_at(arguments, at);
      if (Word(arguments[at]).flag != flag_for(option.key) || !name) continue;
      chosen[group] = *name;
      if (std::count(option.choices.begin(), option.choices.end(), *name) > 0) continue;
      problems.push_back({fmt::format("fairtrain has no {} '{}'", group, excerpt(*name)),
                          flag_for(option.key) + ' ' + excerpt(*name),
                          offer_choices(*name, option.choices)});
    }
  }
  if (!problems.empty()) throw UserError::all(std::move(problems));
  for (const ComponentInfo& component : declarations.components) {
    if (chosen.contains(component.group) && chosen.at(component.group) == component.name) {
      chosen.insert(component.companions.begin(), component.companions.end());
    }
  }
  return chosen;
}

/// Where options share a name, the flag means one that every run has, or else one of a chosen
/// component. fairtrain's options win over those that only fairseq has.
std::map<std::string, Flag> known_flags(const Declarations& declarations,
                                        const std::map<std::string, std::string>& chosen,
                                        const FlagStyle& flag_style) {
  const auto is_chosen = [&chosen](const ComponentInfo& component) {
    const auto found = chosen.find(component.group);
    return found != chosen.end() && found->second == component.name;
  };
  std::map<std::string, Flag> flags;
  for (const auto& [flag, key] : flag_style.keys) {
    const Declarations::Option* option = declarations.find(key);
    flags.try_emplace(flag, Flag{key, option != nullptr ? option->type : "string"});
  }
  const auto add_ours = [&](const auto& wanted) {
    for (const Declarations::Option& option : declarations.options) {
      if (option.key.starts_with("hydra.") || !wanted(option.components)) continue;
      flags.try_emplace(flag_for(option.key), Flag{option.key, option.type});
    }
  };
  add_ours([](const auto& owners) { return owners.empty(); });
  add_ours(
      [&](const auto& owners) { return std::any_of(owners.begin(), owners.end(), is_chosen); });
  // Before the cosine schedule took the name, --min-lr was the rate at which training stops.
  flags.try_emplace("--min-lr", Flag{"optimization.stop_min_lr", "number"});
  // Speech models and text tasks both have the next two flags. They set the model's options, unless
  // --task names a text task.
  flags.try_emplace("--mask-prob", Flag{"model.mask_prob", "number"});
  flags.try_emplace("--max-positions", Flag{"model.max_positions", "integer"});
  add_ours([](const auto& /*owners*/) { return true; });

  for (const FairseqGroup& group : fairseq_groups()) {
    for (const FairseqOption& option : group.options) {
      const std::string key = join_path(group.group, option.name);
      const bool is_switch = option.fallback.get<bool>() != nullptr;
      Flag& flag =
          flags.try_emplace(flag_for(key), Flag{key, is_switch ? "boolean" : ""}).first->second;
      if (flag.key == key && option.fallback == Value(true)) flag.turns_off = true;
    }
  }
  // fairseq-train takes these two and ignores them.
  flags.try_emplace("--scoring", Flag{"scoring._name", "string"});
  flags.try_emplace("--tokenizer", Flag{"tokenizer._name", "string"});
  flags.try_emplace(std::string(kAveraging), Flag{"distributed_training.ddp_backend", "string"});
  return flags;
}

Value typed_value(const std::string& text, const std::string& type) {
  for (const Scalar scalar : {Scalar::kInteger, Scalar::kNumber}) {
    if (type != type_name({scalar, true})) continue;
    if (auto list = convert(Value(text), {scalar, true})) return std::move(*list);
  }
  Value value(type == "string" ? text : override_scalar(text));
  return value.get<std::string>() != nullptr ? Value(escape_interpolations(text)) : value;
}

/// Reads the flag at `at`, and leaves `at` on its last argument.
Setting read_setting(const Texts& arguments, size_t& at, const Flag& flag,
                     const FlagStyle& flag_style) {
  Setting setting{flag.key, Value(!flag.turns_off), arguments[at]};
  const bool attached = Word(arguments[at]).value.has_value();
  const auto text = value_at(arguments, at);
  // In older versions of fairseq the flags of padding took True or False.
  const bool spelled =
      flag.key.starts_with("task.left_pad_") && (text == "True" || text == "False");
  const std::optional<bool> switched = flag.type == "boolean" && flag_style.switches_take_values
                                           ? switch_value(text.value_or(""))
                                           : std::nullopt;
  if (flag.type == "boolean" && !attached && !spelled && !switched) return setting;
  if (!text && flag.key == "task.eval_bleu_remove_bpe") {
    setting.value = Value(std::string("@@ "));
    return setting;
  }
  if (!text) {
    throw UserError({.what = fmt::format("{} needs a value", setting.typed),
                     .fix = fmt::format("see --help {}", flag.key)});
  }
  if (!attached) setting.typed += ' ' + arguments[++at];
  setting.value = switched ? Value(*switched) : typed_value(*text, flag.type);
  return setting;
}

/// `--dist_avg gossip` comes with `--ddp-backend no_c10d`, and must win over it.
void apply_averaging(Setting averaging, std::vector<Setting>& settings) {
  const std::string name = to_text(averaging.value);
  if (name == "gossip") {
    settings.push_back(std::move(averaging));
  } else if (name != "allreduce") {
    throw UserError({fmt::format("there is no way of averaging called '{}'", excerpt(name)),
                     averaging.typed, offer_choices(name, {"allreduce", "gossip"})});
  }
}

}  // namespace

std::string flag_for(std::string_view key) {
  if (key == "model._name") return "--arch";
  const Texts path = split_path(key);
  return "--" + replace_all(path.back() == "_name" ? path.front() : path.back(), "_", "-");
}

FlagStyle flag_style_of(const Texts& arguments, const Declarations& declarations) {
  std::map<std::string, std::string> chosen = chosen_components(arguments, declarations);
  for (const ComponentInfo& component : declarations.components) {
    if (component.group == "model" && component.name == chosen["model"])
      return component.flag_style;
  }
  return {};
}

std::vector<Setting> take_flags(Texts& arguments, const Texts& own_flags,
                                const Declarations& declarations) {
  const FlagStyle flag_style = flag_style_of(arguments, declarations);
  const auto flags =
      known_flags(declarations, chosen_components(arguments, declarations), flag_style);
  Texts rest;
  std::vector<Setting> settings;
  std::optional<Setting> averaging;
  std::vector<Problem> problems;
  for (size_t at = 0; at < arguments.size(); ++at) {
    const std::string name = Word(arguments[at]).flag;
    const auto flag = flags.find(name);
    if (name.empty() || std::count(own_flags.begin(), own_flags.end(), name) > 0) {
      rest.push_back(arguments[at]);
    } else if (flag == flags.end()) {
      Texts names = own_flags;
      for (const auto& known : flags) names.push_back(known.first);
      const std::string guess = did_you_mean(name, names);
      problems.push_back({.what = fmt::format("unknown flag '{}'", excerpt(name)),
                          .where = excerpt(arguments[at]),
                          .fix = guess.empty() ? "remove it, or see --help" : guess});
    } else if (name == kAveraging) {
      averaging = read_setting(arguments, at, flag->second, flag_style);
    } else {
      settings.push_back(read_setting(arguments, at, flag->second, flag_style));
    }
  }
  if (!problems.empty()) throw UserError::all(std::move(problems));
  if (averaging) apply_averaging(std::move(*averaging), settings);
  if (flag_style.translate) flag_style.translate(settings);
  arguments = std::move(rest);
  return settings;
}

}  // namespace fairtrain::config
