#include "fairtrain/config/help.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/fairseq/flags.h"
#include "fairtrain/config/fairseq/options.h"
#include "fairtrain/config/hydra/scanner.h"
#include "fairtrain/config/suggest.h"

namespace fairtrain::config {
namespace {

using Option = Declarations::Option;

struct Group {
  std::string_view name;
  std::string_view help;
};

constexpr std::array<Group, 12> kGroups{{
    {"common", "Seed, precision, device and logging."},
    {"task", "What the data is and where it lies."},
    {"dataset", "Subsets, batch sizes, and when to validate."},
    {"model", "The model, what it starts from, its masking and its dropout."},
    {"criterion", "The loss, and how validation is scored."},
    {"bpe", "For text: how raw text becomes the dictionary's symbols."},
    {"optimization", "The learning rate, accumulation, clipping, and when to stop."},
    {"optimizer", "The optimizer and its constants."},
    {"lr_scheduler", "How the learning rate changes."},
    {"checkpoint", "What is saved, kept and restored."},
    {"distributed_training", "Ranks, how they meet, and how they share gradients."},
    {"hydra", "The folders of runs and sweeps."},
}};

constexpr std::string_view kPreface = R"(# Options

This page is what `fairtrain-train --help all` prints; change it by changing the declarations.
`fairtrain-train --help KEY` explains one option or group, and [Configuration](configuration.md)
says how to set them. A default of `???` must be replaced.
)";

constexpr size_t kLineWidth = 100;

bool is_inside(std::string_view key, std::string_view group) {
  return key.starts_with(std::string(group) + '.');
}

/// kGroups, and then any that a plug-in has added.
std::vector<Group> groups_of(const Declarations& declarations) {
  std::vector<Group> groups(kGroups.begin(), kGroups.end());
  for (const Option& option : declarations.options) {
    const std::string_view name = split_at(option.key, '.').front();
    if (std::ranges::find(groups, name, &Group::name) == groups.end())
      groups.push_back({name, "A plug-in's options."});
  }
  return groups;
}

std::string accepted(const Option& option) {
  if (!option.choices.empty()) return fmt::format("one of {}", fmt::join(option.choices, ", "));
  const auto [lowest, highest] = option.range;
  if (std::isinf(lowest) && std::isinf(highest)) return option.type;
  if (std::isinf(highest)) return fmt::format("{}, at least {}", option.type, lowest);
  if (std::isinf(lowest)) return fmt::format("{}, at most {}", option.type, highest);
  return fmt::format("{}, {} to {}", option.type, lowest, highest);
}

std::string default_of(const Option& option) {
  return option.fallback.is_missing() ? "???" : to_json(option.fallback);
}

/// An option's help, followed by the components that have it, unless all of its group do.
std::string meaning(const Option& option, const Declarations& declarations) {
  if (option.components.empty()) return option.help;
  std::vector<std::string> names;
  names.reserve(option.components.size());
  for (const ComponentInfo& owner : option.components) names.push_back(owner.name);
  const Option* choice = declarations.find(option.components.front().group + "._name");
  if (choice != nullptr && choice->choices == names) return option.help;
  return fmt::format("{} For {}.", option.help, fmt::join(names, ", "));
}

std::string paragraph(std::string_view text) {
  std::string lines;
  std::string line = "   ";
  for (Scanner words(text); !words.done(); words.take_while(" ")) {
    const std::string_view word = words.take_until(" ");
    if (line.size() + word.size() >= kLineWidth) lines += std::exchange(line, "   ") + '\n';
    line.append(" ").append(word);
  }
  return lines + line + '\n';
}

std::string entry(const Option& option, const Declarations& declarations) {
  const std::string flag = is_inside(option.key, "hydra") ? "" : ", " + flag_for(option.key);
  return fmt::format(
      "{}{}\n{}{}", option.key, flag, paragraph(meaning(option, declarations)),
      paragraph(fmt::format("Takes: {}. Default: {}", accepted(option), default_of(option))));
}

bool names_option(std::string_view topic, const std::string& key) {
  return key == topic || key.ends_with('.' + std::string(topic)) ||
         flag_for(key) == replace_all(topic, "_", "-");
}

/// What becomes of an option that only fairseq has. Empty if `topic` names none.
std::string explain_lacking(std::string_view topic) {
  for (const FairseqGroup& group : fairseq_groups()) {
    for (const FairseqOption& option : group.options) {
      const std::string key = join_path(group.group, option.name);
      if (!names_option(topic, key)) continue;
      const std::string_view outcome = option.effect == Effect::kNeedless ? "changes nothing"
                                       : option.effect == Effect::kIncidental
                                           ? "gets a notice, since it cannot change the result"
                                           : "is an error, since it would change the result";
      return key + '\n' +
             paragraph(fmt::format("An option of fairseq's that fairtrain lacks. A value other "
                                   "than its default, {}, {}.",
                                   to_json(option.fallback), outcome));
    }
  }
  return "";
}

}  // namespace

std::string list_groups(const Declarations& declarations) {
  std::string lines;
  for (const Group& group : groups_of(declarations)) {
    lines += fmt::format("  {:<22}{}\n", group.name, group.help);
    if (const Option* choice = declarations.find(join_path(group.name, "_name"))) {
      lines += fmt::format("  {:<24}{}\n", "", fmt::join(choice->choices, ", "));
    }
  }
  return lines;
}

std::string explain(const Declarations& declarations, std::string_view topic) {
  std::string text;
  std::vector<std::string> topics;
  for (const Group& group : groups_of(declarations)) {
    topics.emplace_back(group.name);
    if (group.name == topic) text += fmt::format("{}: {}\n\n", group.name, group.help);
  }
  for (const ComponentInfo& component : declarations.components) {
    topics.push_back(component.name);
    if (component.name != topic && component.group != topic) continue;
    text +=
        fmt::format("{}._name={}\n{}", component.group, component.name, paragraph(component.help));
  }
  for (const Option& option : declarations.options) {
    topics.push_back(option.key);
    const bool owned = std::any_of(option.components.begin(), option.components.end(),
                                   [topic](const auto& owner) { return owner.name == topic; });
    if (owned || is_inside(option.key, topic) || names_option(topic, option.key)) {
      text += entry(option, declarations);
    }
  }
  if (text.empty()) text = explain_lacking(topic);
  if (!text.empty()) return text;
  const std::string guess = did_you_mean(topic, topics);
  throw UserError({.what = fmt::format("there is no option or group '{}'", excerpt(topic)),
                   .where = "--help",
                   .fix = guess.empty() ? "--help alone lists the groups" : guess});
}

std::string option_reference(const Declarations& declarations) {
  std::string text(kPreface);
  for (const Group& group : groups_of(declarations)) {
    text += fmt::format("\n## {}\n\n{}\n\n", group.name, group.help);
    for (const ComponentInfo& component : declarations.components) {
      if (component.group != group.name) continue;
      text += fmt::format("- `{}`: {}\n", component.name, component.help);
    }
    if (!text.ends_with("\n\n")) text += '\n';
    text += "| Key | Takes | Default | Meaning |\n| --- | --- | --- | --- |\n";
    for (const Option& option : declarations.options) {
      if (split_at(option.key, '.').front() != group.name) continue;
      text += fmt::format("| `{}` | {} | `{}` | {} |\n", option.key, accepted(option),
                          replace_all(default_of(option), "|", "\\|"),
                          replace_all(meaning(option, declarations), "|", "\\|"));
    }
  }
  return text;
}

}  // namespace fairtrain::config
