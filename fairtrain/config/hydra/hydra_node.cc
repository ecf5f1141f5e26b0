#include "fairtrain/config/hydra/hydra_node.h"

#include "fairtrain/config/suggest.h"

namespace fairtrain::config {
namespace {

// Any key may go under an empty map. `run.dir` has no default here: the trainer derives one from
// the options in force.
constexpr std::string_view kDefaults = R"yaml(
hydra:
  mode: null
  searchpath: []
  run: {dir: null}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S}
    subdir: ${hydra.job.num}
  sweeper: {_target_: null, max_batch_size: null, params: {}}
  launcher: {}
  job:
    name: ???
    chdir: null
    override_dirname: ???
    id: ???
    num: ???
    config_name: ???
    env_set: {}
    env_copy: []
    config:
      override_dirname: {kv_sep: '=', item_sep: ',', exclude_keys: []}
  overrides: {hydra: [], task: []}
  runtime: {cwd: '???', output_dir: '${hydra.run.dir}', choices: {}, variables: []}
  output_subdir: .hydra
  verbose: false
  hydra_logging: {}
  job_logging: {}
  callbacks: {}
  help: {}
  hydra_help: {}
)yaml";

void find_unknown(const Value& node, const Value& known, const std::string& path,
                  std::vector<Problem>& problems) {
  const auto* entries = node.get<Value::Map>();
  const auto* known_entries = known.get<Value::Map>();
  if (entries == nullptr || known_entries == nullptr || known_entries->empty()) return;
  for (const auto& [name, value] : *entries) {
    const std::string key = join_path(path, name);
    if (const Value* below = known.child(name)) {
      find_unknown(value, *below, key, problems);
    } else {
      const std::string guess = did_you_mean(key, leaf_paths(hydra_defaults()));
      problems.push_back({fmt::format("Hydra has no setting '{}'", key), value.origin(),
                          guess.empty() ? "remove it" : guess});
    }
  }
}

}  // namespace

const Value& hydra_defaults() {
  static const Value defaults = [] {
    Value tree = parse_yaml(kDefaults, "");
    tree.set_origin_throughout("");
    return tree;
  }();
  return defaults;
}

const std::vector<HydraGroup>& hydra_groups() {
  static const Value basic(std::string("basic"));
  static const Value standard(std::string("default"));
  static const std::vector<HydraGroup> groups{
      {"hydra/output", standard, {"default"}},
      {"hydra/launcher", basic, {"basic"}},
      {"hydra/sweeper", basic, {"basic"}},
      {"hydra/help", standard, {"default"}},
      {"hydra/hydra_help", standard, {"default"}},
      {"hydra/hydra_logging", standard, {"default", "disabled", "hydra_debug", "none"}},
      {"hydra/job_logging", standard, {"default", "disabled", "none", "stdout"}},
      {"hydra/callbacks", Value(), {}},
      {"hydra/env", standard, {"default"}},
  };
  return groups;
}

std::vector<std::string> hydra_group_options(std::string_view group) {
  for (const HydraGroup& known : hydra_groups()) {
    if (known.name == group) return known.options;
  }
  return {};
}

std::vector<Problem> unknown_hydra_keys(const Value& config) {
  std::vector<Problem> problems;
  if (const Value* node = config.find("hydra")) {
    find_unknown(*node, *hydra_defaults().find("hydra"), "hydra", problems);
  }
  return problems;
}

bool names_launcher(const Value& config) {
  const Value* chosen = config.find("hydra.runtime.choices.hydra/launcher");
  if (chosen != nullptr && to_text(*chosen) != "basic") return true;
  const Value* settings = config.find("hydra.launcher");
  return settings != nullptr && !leaf_paths(*settings).empty();
}

}  // namespace fairtrain::config
