#include "fairtrain/config/hydra/compose.h"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/ranges.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/convert.h"
#include "fairtrain/config/fairseq/options.h"
#include "fairtrain/config/hydra/defaults_list.h"
#include "fairtrain/config/hydra/hydra_node.h"
#include "fairtrain/config/hydra/merge.h"
#include "fairtrain/config/hydra/resolver.h"
#include "fairtrain/config/hydra/scanner.h"
#include "fairtrain/config/hydra/sweep.h"

namespace fairtrain::config {
namespace {

using Texts = std::vector<std::string>;

bool is_for_hydra(const Override& change) {
  return change.key.starts_with("hydra.") || change.key.starts_with("hydra/");
}

Value list_of(const Texts& texts) { return Value(Value::List(texts.begin(), texts.end())); }

/// One of Hydra's settings, resolved, as texts. None if it is not set.
Texts read_texts(const Value& config, std::string_view path) {
  const Value value = Resolver(config).get(path).value_or(Value());
  if (value.is_null() || value.is_missing()) return {};
  const auto list = convert(value, {Scalar::kText, true});
  if (!list) {
    throw UserError({fmt::format("'{}' cannot be {}", path, excerpt(to_json(value))),
                     value.origin(), "give it text"});
  }
  Texts texts;
  for (const Value& item : *list->get<Value::List>()) texts.push_back(to_text(item));
  return texts;
}

/// The overrides as one name, sorted, for a job's folder.
std::string override_dirname(const Value& config, const std::vector<Override>& overrides) {
  const std::string settings = "hydra.job.config.override_dirname.";
  const auto separator = [&](const char* key) {
    return to_text(Resolver(config).get(settings + key).value_or(Value(std::string())));
  };
  const Texts excluded = read_texts(config, settings + "exclude_keys");
  Texts lines;
  for (const Override& change : overrides) {
    if (is_for_hydra(change) || std::count(excluded.begin(), excluded.end(), change.key) > 0) {
      continue;
    }
    lines.push_back(change.text);
  }
  std::sort(lines.begin(), lines.end());
  return replace_all(fmt::format("{}", fmt::join(lines, separator("item_sep"))), "=",
                     separator("kv_sep"));
}

/// Whether the option `key` holds several values, to judge by `config` and by fairseq's defaults.
bool takes_a_list(const std::string& key, const Value& config) {
  const auto is_list = [](const Value* value) {
    if (value == nullptr) return false;
    // fairseq writes some lists as text, such as "(0.9, 0.98)".
    const std::string* text = value->get<std::string>();
    return value->get<Value::List>() != nullptr || (text != nullptr && text->starts_with('('));
  };
  const Value defaults = fairseq_defaults(config);
  constexpr auto kCommaSeparated = std::to_array<std::string_view>(
      {"dataset.train_subset", "dataset.valid_subset", "task.multi_corpus_keys",
       "task.multi_corpus_sampling_weights", "task.augment.speeds", "task.augment.snr_db",
       "task.augment.gain_db", "criterion.wer_args"});
  return std::ranges::count(kCommaSeparated, key) > 0 || is_list(config.find(key)) ||
         is_list(defaults.find(key));
}

/// `shared` is the config without the sweeps.
void refuse_sweeps(const std::vector<Override>& overrides, const Value& shared, Dialect dialect) {
  for (const Override& change : overrides) {
    if (!change.sweep) continue;
    const std::string values = change.text.substr(change.head().size() + 1);
    std::string fix = "add --multirun for a job with each";
    if (change.sweep->bare && dialect == Dialect::kHydra) {
      fix += fmt::format("; for a list write {0}=[{1}], and for text \"{0}='{1}'\"", change.head(),
                         values);
    } else if (change.sweep->bare && values.find('[') == std::string::npos &&
               takes_a_list(change.key, shared)) {
      fix += fmt::format("; for a list write '{}=[{}]'", change.head(), values);
    }
    change.refuse(fmt::format("'{}' is given several values", change.key), fix);
  }
}

/// A folder like configs/finetune that does not exist here means the recipes that ship with the
/// programs.
std::filesystem::path here_or_bundled(const std::filesystem::path& folder) {
  std::error_code unknown;
  const std::filesystem::path plain = folder.lexically_normal();
  if (plain.empty() || *plain.begin() != "configs" || exists(plain, unknown)) return folder;
  const std::filesystem::path bundled = bundled_path(plain.native());
  return is_directory(bundled, unknown) ? bundled : folder;
}

class Composer {
 public:
  Composer(const Request& request, Dialect dialect)
      : name_(request.config_name),
        typed_as_(request.typed_as),
        overrides_(parse_all(request.overrides)),
        files_(here_or_bundled(request.config_dir), dialect) {
    if (!request.second_dir.empty()) files_.add(request.second_dir);
    extend_search_path();
  }

  Value single(const Value& shared, Dialect dialect) {
    refuse_sweeps(overrides_, shared, dialect);
    return compose(overrides_, Unchosen::kRefuse);
  }

  /// The config as far as all jobs share it, which is where a sweep's own settings are read.
  Value shared() {
    std::vector<Override> fixed = overrides_;
    std::erase_if(fixed, [](const Override& change) { return change.sweep.has_value(); });
    return compose(fixed, Unchosen::kSkip);
  }

  std::vector<Job> sweep(const Value& shared) {
    std::vector<Job> jobs(1);
    for (const Override& axis : axes(shared)) {
      Texts texts{axis.text};
      if (axis.sweep) {
        if (is_for_hydra(axis)) {
          axis.refuse(fmt::format("'{}' is a setting of the sweep, and cannot be swept", axis.key),
                      "give it one value");
        }
        texts.clear();
        for (const Value& value : sweep_values(axis, files_.options(axis.key))) {
          texts.push_back(axis.head() + '=' + to_override_text(value));
        }
      }
      if (texts.empty() && files_.dialect() == Dialect::kFairtrain) {
        axis.refuse(fmt::format("the sweep over '{}' has no values, so no job would run", axis.key),
                    "a range stops before its second number, and a glob must match a config");
      }
      check_job_count(jobs.size() * texts.size(), axis);
      for (const Job& job : std::exchange(jobs, {})) {
        for (const std::string& text : texts) jobs.emplace_back(job).overrides.push_back(text);
      }
    }
    for (size_t number = 0; number < jobs.size(); ++number) {
      Value& config = jobs[number].config;
      config = compose(parse_all(jobs[number].overrides), Unchosen::kRefuse);
      config.set("hydra.mode", Value(std::string("MULTIRUN")));
      config.set("hydra.job.num", Value(static_cast<int64_t>(number)));
      config.set("hydra.job.id", Value(std::to_string(number)));
      config.set("hydra.run.dir", Value(std::string("${hydra.sweep.dir}/${hydra.sweep.subdir}")));
    }
    return jobs;
  }

 private:
  std::vector<Override> parse_all(const Texts& texts) const {
    std::vector<Override> overrides;
    for (const std::string& text : texts) {
      Override& change = overrides.emplace_back(parse_override(text));
      const auto flag = typed_as_.find(text);
      if (flag != typed_as_.end()) change.value.set_origin_throughout(flag->second);
    }
    return overrides;
  }

  void extend_search_path() {
    const ConfigFile* primary = name_.empty() ? nullptr : files_.load(name_);
    Value settings = primary != nullptr ? primary->content : Value();
    for (const Override& change : overrides_) {
      if (change.key == "hydra.searchpath") settings.set(change.key, change.value);
    }
    if (settings.find("hydra.searchpath") == nullptr) return;
    for (const std::string& folder : read_texts(settings, "hydra.searchpath")) {
      files_.add(replace_all(folder, "file://", ""));
    }
  }

  /// `hydra.sweeper.params`, then the command line. An override that comes again keeps its first
  /// place and takes its last value.
  std::vector<Override> axes(const Value& shared) const {
    std::vector<Override> axes;
    const auto add = [&axes](const Override& change) {
      const auto same = std::find_if(axes.begin(), axes.end(), [&change](const Override& axis) {
        return axis.head() == change.head();
      });
      (same != axes.end() ? *same : axes.emplace_back()) = change;
    };
    const Value params = Resolver(shared).get("hydra.sweeper.params").value_or(Value());
    if (const auto* entries = params.get<Value::Map>()) {
      for (const auto& [key, values] : *entries) {
        const auto* text = values.get<std::string>();
        add(parse_override(key + '=' + (text != nullptr ? *text : to_override_text(values))));
      }
    }
    for (const Override& change : overrides_) add(change);
    return axes;
  }

  Value compose(const std::vector<Override>& overrides, Unchosen unchosen) {
    Selection selection = select_layers(files_, name_, overrides, unchosen);
    Value config = hydra_defaults();
    std::set<std::string> variables;
    for (const Layer& layer : selection.layers) {
      merge_file(config, *layer.content, layer.package);
      collect_references(*layer.content, variables);
    }
    if (files_.dialect() == Dialect::kFairtrain) spell_out_names(config);
    for (const Override& change : overrides) {
      if (!is_group_override(change, files_)) apply_override(config, change, files_.dialect());
    }
    if (files_.dialect() == Dialect::kHydra) {
      std::vector<Problem> problems = unknown_hydra_keys(config);
      if (!problems.empty()) throw UserError::all(std::move(problems));
    }
    config.set("hydra.runtime.choices", std::move(selection.choices));
    config.set(kVariablesPath, list_of({variables.begin(), variables.end()}));
    describe_job(config, overrides);
    return config;
  }

  void describe_job(Value& config, const std::vector<Override>& overrides) const {
    Texts for_hydra;
    Texts for_task;
    for (const Override& change : overrides) {
      (is_for_hydra(change) ? for_hydra : for_task).push_back(escape_interpolations(change.text));
    }
    config.set("hydra.overrides.hydra", list_of(for_hydra));
    config.set("hydra.overrides.task", list_of(for_task));
    config.set("hydra.job.override_dirname", Value(override_dirname(config, overrides)));
    config.set("hydra.job.config_name", Value(name_));
    config.set("hydra.runtime.cwd",
               Value(escape_interpolations(std::filesystem::current_path().string())));
    const Value* name = config.find("hydra.job.name");
    if (name == nullptr || name->is_missing()) {
      config.set("hydra.job.name", Value(std::string("fairtrain")));
    }
    // An interpolation would spell a null hydra.run.dir "None", instead of reporting it as unset.
    const Value* folder = config.find("hydra.run.dir");
    if (folder != nullptr && folder->is_null()) config.find("hydra.run")->erase("dir");
  }

  std::string name_;
  std::map<std::string, std::string> typed_as_;
  std::vector<Override> overrides_;
  SearchPath files_;
};

bool asks_for_multirun(const Value& config) {
  const Value mode = Resolver(config).get("hydra.mode").value_or(Value());
  if (mode.is_null()) return false;
  const std::string name = replace_all(to_text(mode), "RunMode.", "");
  if (name != "RUN" && name != "MULTIRUN") {
    throw UserError({fmt::format("'hydra.mode' cannot be {}", excerpt(to_json(mode))),
                     mode.origin(), "choose RUN or MULTIRUN"});
  }
  return name == "MULTIRUN";
}

}  // namespace

Jobs compose_jobs(const Request& request, bool multirun, Dialect dialect) {
  Composer composer(request, dialect);
  const Value shared = composer.shared();
  if (asks_for_multirun(shared) || multirun) return {true, composer.sweep(shared)};
  return {false, {{request.overrides, composer.single(shared, dialect)}}};
}

Value printable_job(const Value& config, bool resolve, Dialect dialect) {
  Value job = config;
  job.erase("hydra");
  auto* groups = job.get<Value::Map>();
  if (!resolve || groups == nullptr) return job;
  const Value defaults = dialect == Dialect::kFairtrain ? fairseq_defaults(config) : Value();
  Resolver resolver(config, &defaults);
  for (auto& [name, group] : *groups) group = resolver.get_top(name);
  return job;
}

}  // namespace fairtrain::config
