#include "fairtrain/compare/options.h"

#include <algorithm>
#include <array>
#include <set>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/convert.h"

namespace fairtrain::compare {
namespace {

namespace fs = std::filesystem;
using config::Value;

constexpr auto kTrivialKeys = std::to_array<std::string_view>({
    "checkpoint.save_dir",
    "common.log_file",
    "common.log_format",
    "common.no_progress_bar",
    "common.tensorboard_logdir",
    "distributed_training.device_id",
    "distributed_training.distributed_init_method",
    "distributed_training.distributed_port",
    "distributed_training.distributed_rank",
});

/// A run saves "${" with a backslash, so that its config can be used again.
void unescape_throughout(Value& value) {
  if (auto* text = value.get<std::string>()) *text = replace_all(*text, "\\${", "${");
  if (auto* items = value.get<Value::List>()) std::ranges::for_each(*items, unescape_throughout);
  if (auto* entries = value.get<Value::Map>()) {
    for (auto& entry : *entries) unescape_throughout(entry.second);
  }
}

/// Whether the values mean the same, as do `data`, `data/` and `./data`.
bool same_value(const Value& a, const Value& b) {
  if (config::equivalent(a, b)) return true;
  const auto *first = a.get<std::string>(), *second = b.get<std::string>();
  return first != nullptr && second != nullptr &&
         (fs::path(*first) / "").lexically_normal() == (fs::path(*second) / "").lexically_normal();
}

struct Spread {
  bool disagrees = false;  ///< Among the configs that have the key.
  bool lacking = false;    ///< Whether some config does not have it.
};

Spread spread_of(const std::string& key, const std::vector<const Value*>& configs) {
  Spread spread;
  const Value* first = nullptr;
  for (const Value* options : configs) {
    if (options->is_null()) continue;
    const Value* value = options->find(key);
    if (first == nullptr) first = value;
    spread.lacking |= value == nullptr;
    spread.disagrees |= value != nullptr && !same_value(*first, *value);
  }
  return spread;
}

std::vector<std::string> keys_in_any(const std::vector<const Value*>& configs) {
  std::vector<std::string> keys;
  std::set<std::string> seen(kTrivialKeys.begin(), kTrivialKeys.end());
  for (const Value* options : configs) {
    if (options->is_null()) continue;
    for (const std::string& key : leaf_paths(*options)) {
      if (seen.insert(key).second) keys.push_back(key);
    }
  }
  return keys;
}

}  // namespace

Value read_options(const fs::path& run_folder) {
  const fs::path file = run_folder / kConfigName;
  std::string fault = "it has no group 'checkpoint'";
  try {
    Value options = config::parse_yaml(read_file(file), file.string());
    unescape_throughout(options);
    if (options.find("checkpoint") != nullptr) return options;
  } catch (const UserError& error) {
    fault = error.problems().front().what;
  }
  log::notice("the options in {} are left out: {}", file.string(), fault);
  return {};
}

std::string option_text(const Value& options, std::string_view key, const std::string& fallback) {
  const Value* value = options.find(key);
  return value == nullptr || value->is_null() ? fallback : to_text(*value);
}

std::vector<std::string> differing_keys(const std::vector<const Value*>& configs) {
  std::vector<std::string> keys = keys_in_any(configs);
  const auto names_component = [](const std::string& key) { return key.ends_with("._name"); };
  const bool components_differ = std::ranges::any_of(keys, [&](const std::string& key) {
    return names_component(key) && spread_of(key, configs).disagrees;
  });
  std::erase_if(keys, [&](const std::string& key) {
    const Spread spread = spread_of(key, configs);
    const bool explained = components_differ && !names_component(key);
    return !spread.disagrees && (!spread.lacking || explained);
  });
  return keys;
}

}  // namespace fairtrain::compare
