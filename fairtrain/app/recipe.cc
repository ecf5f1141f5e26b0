#include "fairtrain/app/recipe.h"

#include <algorithm>

#include <fmt/ranges.h>

namespace fairtrain::app {
namespace {

/// The component that a group's `_name` chooses. Throws at once if there is none, since without it
/// the group's other keys cannot be judged.
template <class Component>
const Component& choose(const std::vector<Component>& components, const config::Reader& reader,
                        const config::Value& config, const std::string& group,
                        const std::string& fallback = "") {
  const auto name = reader.section(group).option("_name", fallback, "Which one to use.");
  const auto found = std::ranges::find(components, name, &Component::name);
  if (found != components.end()) return *found;

  std::vector<std::string> names;
  for (const Component& component : components) names.push_back(component.name);
  const config::Value* given = config.find(group + "._name");
  throw UserError(
      {.what = name.empty() ? fmt::format("{}._name is not set", group)
                            : fmt::format("fairtrain has no {} '{}'", group, name),
       .where = given != nullptr ? given->origin() : "",
       .fix = fmt::format("set {}._name to one of: {}", group, fmt::join(names, ", "))});
}

}  // namespace

CommonOptions CommonOptions::declare(config::Section& common) {
  const bool fp16 =
      common.option("fp16", false, "Compute in fp16, with fp32 master weights and loss scaling.");
  const bool bf16 =
      common.option("bf16", false, "Compute in bf16, with fp32 master weights. Wins over fp16.");
  return {
      .seed = common.option<int64_t>("seed", 1, "The source of every random choice."),
      .force_cpu = common.incidental().option("cpu", false, "Use the CPU even if there is a GPU."),
      .precision = bf16 ? at::kBFloat16 : (fp16 ? at::kHalf : at::kFloat),
      .half_on_cpu = common.option("half_on_cpu", false,
                                   "Really use fp16 or bf16 on a CPU. Slow; meant for tests."),
      .memory_limit_gb = common.incidental().optional<double>(
          "memory_limit_gb",
          "GiB that a rank's tensors may take. By default what its device has free.",
          config::in_range(0, 1 << 20)),
  };
}

RunOptions RunOptions::declare(const config::Reader& reader) {
  config::Section common = reader.section("common");
  config::Section distributed = reader.section("distributed_training");
  config::Section dataset = reader.section("dataset");
  config::Section optimization = reader.section("optimization");
  config::Section checkpoint = reader.section("checkpoint");
  config::Section optimizer = reader.section("optimizer");
  optimizer.choice("_name", "adam", {"adam"}, "The optimizer.");
  RunOptions options{
      .common = CommonOptions::declare(common),
      .report = report::ReportOptions::declare(common),
      .loss_scale = optim::LossScaleOptions::declare(common),
      .launch = distributed::LaunchOptions::declare(distributed),
      .replicas = distributed::ReplicaOptions::declare(distributed),
      .dataset = train::DatasetOptions::declare(dataset),
      .optimization = train::OptimizationOptions::declare(optimization),
      .ranking = train::Ranking::declare(checkpoint),
      .save = train::SaveOptions::declare(checkpoint),
      .restore = train::RestoreOptions::declare(checkpoint),
      .adam = optim::AdamOptions::declare(optimizer),
      .run_folder = reader.section("hydra.run")
                        .incidental()
                        .optional<std::string>(
                            "dir",
                            "The run's folder. By default outputs/CONFIG_NAME-DIGEST, the same for "
                            "the same experiment."),
  };
  options.agenda = train::AgendaOptions::declare(reader, options.dataset);
  return options;
}

Recipe Recipe::read(const config::Job& job, const std::string& config_name,
                    const Catalog& catalog) {
  const config::Reader reader(job.config);
  const config::Value& given = job.config;
  Recipe recipe{
      .options = RunOptions::declare(reader),
      .task = choose(catalog.tasks.components(), reader, given, "task").declare(reader),
      .model = choose(catalog.models.components(), reader, given, "model").declare(reader),
      .criterion =
          choose(catalog.criteria.components(), reader, given, "criterion").declare(reader),
      .overrides = job.overrides,
  };
  const std::vector<schedule::Kind> schedules = schedule::builtin_schedules();
  config::Section scheduler = reader.section("lr_scheduler");
  recipe.schedule =
      choose(schedules, reader, given, "lr_scheduler", schedules.front().name)
          .declare(scheduler, {recipe.options.optimization.lr, recipe.options.agenda.max_update});

  recipe.notices = reader.finish();
  recipe.config = reader.effective();
  for (const config::OptionInfo& option : reader.options()) {
    if (!option.incidental) recipe.deciding_keys.push_back(option.key);
  }
  std::string name = std::filesystem::path(config_name).filename();
  if (name.ends_with(".yaml")) name.resize(name.size() - 5);
  recipe.run_folder = recipe.options.run_folder.value_or(
      fmt::format("outputs/{}-{}", name.empty() ? "run" : name, reader.digest()));
  return recipe;
}

}  // namespace fairtrain::app
