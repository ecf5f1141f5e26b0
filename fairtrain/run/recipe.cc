#include "fairtrain/run/recipe.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "fairtrain/config/fairseq/flags.h"
#include "fairtrain/config/hydra/interpolation.h"
#include "fairtrain/optim/running_average.h"
#include "fairtrain/run/fit_to_data.h"

namespace fairtrain::run {
namespace {

using config::Value;

constexpr std::string_view kRunFolder = "hydra.run.dir";

std::string declare_name(const config::Reader& reader, const std::string& group,
                         const std::string& fallback) {
  return reader.section(group).option("_name", fallback, "Which one to use.");
}

/// The component that a group's `_name` chooses, or null after adding to `problems`.
template <class Item>
const Item* choose(const std::vector<Item>& components, const std::string& group,
                   const std::string& name, const Value& config, std::vector<Problem>& problems) {
  const auto found = std::ranges::find(components, name, &Item::name);
  if (found != components.end()) return &*found;

  std::vector<std::string> names;
  names.reserve(components.size());
  for (const Item& component : components) names.push_back(component.name);
  const std::string key = group + "._name";
  const Value* given = config.find(key);
  problems.push_back({.what = name.empty() ? fmt::format("{} is not set", key)
                                           : fmt::format("fairtrain has no {} '{}'", group, name),
                      .where = given != nullptr ? given->origin() : "",
                      .fix = fmt::format("set {}, or {}, to one of: {}", key, config::flag_for(key),
                                         fmt::join(names, ", "))});
  return nullptr;
}

/// The model that `config` names. If it names none that exists, the result is empty.
Component<ModelBuilder> model_named_in(const Value& config, const Catalog& catalog) {
  const std::string name = declare_name(config::Reader(config), "model", "");
  for (const auto& model : catalog.models.components()) {
    if (model.name == name) return model;
  }
  return {};
}

void add_model_defaults(Value& config, const Catalog& catalog) {
  const Value defaults = model_named_in(config, catalog).defaults;
  for (const std::string& key : leaf_paths(defaults)) {
    const Value* group = config.find(config::split_path(key).front());
    const bool has_room = group == nullptr || group->get<Value::Map>() != nullptr;
    if (has_room && config.find(key) == nullptr) config.set(key, *defaults.find(key));
  }
}

/// Declares every option of the components that `config` names. Throws if one of those does not
/// exist, since its group's other keys cannot be judged; all else waits in `reader`.
Recipe declare_recipe(const config::Reader& reader, const Value& config, const Catalog& catalog) {
  Recipe recipe{.options = RunOptions::declare(reader)};
  if (!catalog.plugins.empty()) declare_user_dir(reader);
  for (const std::filesystem::path& plugin : catalog.plugins)
    recipe.plugins.push_back(plugin.filename());
  std::vector<Problem> problems;
  const auto chosen = [&](const auto& components, const std::string& group,
                          const std::string& fallback = "") {
    return choose(components, group, declare_name(reader, group, fallback), config, problems);
  };
  std::map<std::string, std::string> companions = model_named_in(config, catalog).companions;
  const auto* task = chosen(catalog.tasks.components(), "task", companions["task"]);
  const auto* model = chosen(catalog.models.components(), "model");
  const auto* criterion =
      chosen(catalog.criteria.components(), "criterion", companions["criterion"]);
  const auto& optimizers = catalog.optimizers.components();
  companions.try_emplace("optimizer", optimizers.front().name);
  const auto* optimizer = chosen(optimizers, "optimizer", companions["optimizer"]);
  const auto& schedules = catalog.schedules.components();
  companions.try_emplace("lr_scheduler", schedules.front().name);
  const auto* schedule = chosen(schedules, "lr_scheduler", companions["lr_scheduler"]);
  if (!problems.empty()) throw UserError::all(std::move(problems));

  recipe.task = task->declare(reader);
  recipe.model = model->declare(reader);
  recipe.criterion = criterion->declare(reader);
  recipe.optimizer = optim::with_running_average(optimizer->declare(reader),
                                                 recipe.options.optimization.average_period);
  config::Section scheduler = reader.section("lr_scheduler");
  recipe.schedule = schedule->declare(
      scheduler, {recipe.options.optimization.lr, recipe.options.agenda.max_update});
  return recipe;
}

void set_run_folder(Value& config, const std::string& folder) {
  config.set(kRunFolder, Value(config::escape_interpolations(folder)));
}

void escape_throughout(Value& value) {
  if (auto* text = value.get<std::string>()) *text = config::escape_interpolations(*text);
  if (auto* items = value.get<Value::List>()) std::ranges::for_each(*items, escape_throughout);
}

}  // namespace

CommonOptions CommonOptions::declare(config::Section& common) {
  bool fp16 =
      common.option("fp16", false, "Compute in fp16, with fp32 master weights and loss scaling.");
  bool bf16 =
      common.option("bf16", false, "Compute in bf16, with fp32 master weights. Wins over fp16.");
  std::vector<std::string> notices;
  const auto stands_for = [&](std::string_view key, std::string_view precision) {
    const bool set = common.option(key, false, fmt::format("Taken for common.{}.", precision));
    if (set) {
      notices.push_back(
          fmt::format("common.{} runs as common.{}: 16-bit arithmetic with fp32 master weights",
                      key, precision));
    }
    return set;
  };
  fp16 = stands_for("amp", "fp16") || fp16;
  fp16 = stands_for("memory_efficient_fp16", "fp16") || fp16;
  bf16 = stands_for("memory_efficient_bf16", "bf16") || bf16;
  return {
      .seed = common.option<int64_t>("seed", 1, "The source of every random choice."),
      .force_cpu = common.incidental().option("cpu", false, "Use the CPU even if there is a GPU."),
      .precision = bf16 ? at::kBFloat16 : (fp16 ? at::kHalf : at::kFloat),
      .half_on_cpu = common.option("half_on_cpu", false,
                                   "Really use fp16 or bf16 on a CPU. Slow; meant for tests."),
      .kernels = tuning::KernelOptions::declare(common),
      .profile = common.incidental().option(
          "profile", false,
          "Write a trace of the first ten updates to trace.json in the run's folder."),
      .memory_limit_gb = common.incidental().optional<double>(
          "memory_limit_gb",
          "GiB that a rank's tensors may take. By default what its device has free.",
          config::in_range(0, 1U << 20U)),
      .notices = std::move(notices),
  };
}

RunOptions RunOptions::declare(const config::Reader& reader) {
  config::Section common = reader.section("common");
  config::Section distributed = reader.section("distributed_training");
  config::Section dataset = reader.section("dataset");
  config::Section optimization = reader.section("optimization");
  config::Section checkpoint = reader.section("checkpoint");
  RunOptions options{
      .common = CommonOptions::declare(common),
      .report = report::ReportOptions::declare(common),
      .loss_scale = optim::LossScaleOptions::declare(common),
      .launch = distributed::LaunchOptions::declare(distributed),
      .replicas = distributed::ReplicaOptions::declare(distributed),
      .dataset = train::DatasetOptions::declare(dataset),
      .optimization = train::OptimizationOptions::declare(optimization),
      .weights = WeightPlan::declare(optimization),
      .ranking = train::Ranking::declare(checkpoint),
      .save = train::SaveOptions::declare(checkpoint),
      .restore = train::RestoreOptions::declare(checkpoint),
      .run_folder = reader.section("hydra.run")
                        .incidental()
                        .paths()
                        .optional<std::string>(
                            "dir",
                            "The run's folder. By default outputs/CONFIG_NAME-DIGEST, the same for "
                            "the same experiment."),
  };
  declare_fit_to_data(reader);
  options.agenda = train::AgendaOptions::declare(reader, options.dataset);
  const train::AgendaOptions& agenda = options.agenda;
  options.report.run_has_end =
      agenda.max_update > 0 || agenda.max_epoch > 0 || agenda.max_seconds > 0;
  return options;
}

Recipe Recipe::read(const config::Job& job, const std::string& config_name,
                    const Catalog& catalog) {
  std::vector<std::string> choices;
  const config::Reader reader(
      fitted_to_data(with_run_folder(job.config, config_name, catalog), choices));
  Recipe recipe = declare_recipe(reader, job.config, catalog);
  recipe.notices = reader.finish();
  std::ranges::copy(choices, std::back_inserter(recipe.notices));
  std::ranges::copy(recipe.options.common.notices, std::back_inserter(recipe.notices));
  recipe.config = reader.effective();
  for (const config::OptionInfo& option : reader.options()) {
    if ((!option.incidental || option.is_pacing) && !option.is_path) {
      recipe.shared_keys.push_back(option.key);
    }
  }
  recipe.digest = reader.digest();
  recipe.overrides = job.overrides;
  recipe.run_folder = recipe.options.run_folder.value_or("");
  return recipe;
}

std::string Recipe::to_config_file(const Value& described) const {
  Value file{Value::Map()};
  for (const std::string& key : leaf_paths(config)) {
    const Value* found = described.find(key);
    if (key.starts_with("hydra.") || found == nullptr) continue;
    Value value = *found;
    escape_throughout(value);
    file.set(key, std::move(value));
  }
  return to_yaml(file);
}

Value with_run_folder(Value config, const std::string& config_name, const Catalog& catalog) {
  add_model_defaults(config, catalog);
  if (config.find(kRunFolder) == nullptr) {
    // The digest cannot depend on itself, so it is taken with a stand-in for the folder.
    set_run_folder(config, default_folder("outputs", config_name, "DIGEST"));
    const config::Reader reader(config);
    try {
      declare_recipe(reader, config, catalog);
      set_run_folder(config, default_folder("outputs", config_name, reader.digest()));
    } catch (const UserError&) {
      return config;  // It names no components that could be run, and Recipe::read says so.
    }
  }
  config::Section run = config::Reader(config).section("hydra.run");
  if (const auto folder = run.paths().optional<std::string>("dir", "")) {
    const std::string absolute = (std::filesystem::current_path() / *folder).string();
    config.set("hydra.runtime.output_dir", Value(config::escape_interpolations(absolute)));
  }
  return config;
}

std::optional<std::string> declare_user_dir(const config::Reader& reader) {
  return reader.section("common").incidental().paths().optional<std::string>(
      "user_dir",
      "A folder with a built plug-in, which is loaded. A folder of Python has no effect.");
}

std::string default_folder(std::string_view parent, const std::string& config_name,
                           std::string_view digest) {
  std::filesystem::path name = std::filesystem::path(config_name).filename();
  if (name.extension() == ".yaml" || name.extension() == ".yml") name.replace_extension();
  return fmt::format("{}/{}-{}", parent, name.empty() ? "run" : name.string(), digest);
}

config::Declarations declarations_of(
    const Catalog& catalog, const std::function<void(const config::Reader&)>& declare_more) {
  const auto declared_by = [](const auto& declare) {
    const config::Reader reader = config::Reader::describing();
    declare(reader);
    return reader.options();
  };
  config::Declarations all;
  all.add(declared_by([&](const config::Reader& reader) {
    for (const char* group : {"task", "model", "criterion"}) declare_name(reader, group, "???");
    declare_name(reader, "optimizer", catalog.optimizers.components().front().name);
    declare_name(reader, "lr_scheduler", catalog.schedules.components().front().name);
    RunOptions::declare(reader);
    declare_user_dir(reader);
    declare_more(reader);
  }));
  const auto add_each = [&](const auto& registry, const std::string& group) {
    for (const auto& component : registry.components()) {
      all.add({group, component.name, component.help, component.companions, component.flag_style},
              declared_by(component.declare));
    }
  };
  add_each(catalog.tasks, "task");
  add_each(catalog.models, "model");
  add_each(catalog.criteria, "criterion");
  add_each(catalog.optimizers, "optimizer");
  for (const schedule::Kind& kind : catalog.schedules.components()) {
    all.add({"lr_scheduler", kind.name, kind.help}, declared_by([&](const config::Reader& reader) {
              config::Section section = reader.section("lr_scheduler");
              kind.declare(section, {.lr = {1.0}});
            }));
  }
  return all;
}

}  // namespace fairtrain::run
