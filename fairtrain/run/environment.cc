#include "fairtrain/run/environment.h"

#include <csignal>
#include <map>

#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/version.h"

namespace fairtrain::run {

RunEnvironment::RunEnvironment(const Recipe& recipe, distributed::Group& group)
    : recipe_(recipe),
      group_(group),
      runtime_{group.device(), recipe.options.common.precision},
      memory_(memory_of(group.device())),
      free_at_start_(memory_->free_bytes()),
      // A folder that is named after the time may differ between machines.
      run_folder_(group.gather_text("the run's folder", recipe.run_folder.string()).front()),
      checkpoints_(run_folder_ / recipe.options.save.folder, recipe.options.save,
                   recipe.options.ranking) {
  // A write to a pipe without a reader must fail, and not kill the run.
  std::signal(SIGPIPE, SIG_IGN);
  if (runtime_.device.is_cpu()) spin_limiter_.emplace();
  if (group.leads()) {
    checkpoints_.claim();
    log::add_file(run_folder_ / "hydra_train.log");
    if (const auto& file = recipe.options.report.log_file) log::add_file(run_folder_ / *file);
  }
  group.barrier("the claim on checkpoint.save_dir");

  log::info("fairtrain {}; checkpoints and metrics go to {}", version(),
            checkpoints_.path().string());
  for (const std::string& notice : recipe.notices) log::notice("{}", notice);
  if (runtime_.dtype != at::kFloat && runtime_.device.is_cpu() &&
      !recipe.options.common.half_on_cpu) {
    log::info("common.{} is for GPUs; on this CPU the run uses fp32",
              runtime_.dtype == at::kHalf ? "fp16" : "bf16");
    runtime_.dtype = at::kFloat;
  }
  if (recipe.options.common.kernels.asked == tuning::Policy::kFused && runtime_.device.is_cpu()) {
    log::notice("common.kernels=fused is for GPUs; a CPU runs them slowly, for tests");
  }
}

int64_t RunEnvironment::memory_limit(int64_t checkpoint_bytes) const {
  if (const auto gibibytes = recipe_.options.common.memory_limit_gb) {
    return static_cast<int64_t>(*gibibytes * (1 << 30));
  }
  // The rest is for memory outside tensors: libraries' workspaces, NCCL's buffers, fragmentation.
  const int64_t usable = free_at_start_ / 20 * 19;
  if (!runtime_.device.is_cpu()) return usable;
  const int64_t saving = recipe_.options.save.enabled ? checkpoint_bytes : 0;
  return std::max<int64_t>(usable - saving, 0) / group_.local_size();
}

std::optional<std::filesystem::path> RunEnvironment::trace_file() const {
  if (!recipe_.options.common.profile || !group_.leads()) return std::nullopt;
  return run_folder_ / "trace.json";
}

std::optional<std::filesystem::path> RunEnvironment::latest_neighbour() const {
  namespace fs = std::filesystem;
  const std::string own = run_folder_.filename();
  const fs::path last = recipe_.options.save.folder / checkpoints_.last().filename();
  if (!own.ends_with("-" + recipe_.digest) || last.is_absolute()) return std::nullopt;
  const std::string_view config_name(own.data(), own.size() - recipe_.digest.size());
  std::map<fs::file_time_type, fs::path> saved;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(run_folder_.parent_path(), absent)) {
    const fs::path& folder = entry.path();
    const std::string name = folder.filename();
    const fs::file_time_type time = fs::last_write_time(folder / last, absent);
    if (!absent && name.size() == own.size() && name.starts_with(config_name)) saved[time] = folder;
  }
  return saved.empty() ? std::nullopt : std::optional(saved.rbegin()->second);
}

void RunEnvironment::record(const config::Value& config) const {
  if (!group_.leads()) return;
  const std::filesystem::path folder = run_folder_ / ".hydra";
  config::Value::List overrides;
  for (const std::string& text : recipe_.overrides) overrides.emplace_back(text);
  try {
    make_folders(folder);
    write_file(folder / "config.yaml", recipe_.to_config_file(config));
    write_file(folder / "overrides.yaml", to_yaml(config::Value(std::move(overrides))));
  } catch (const Error& error) {
    log::notice("the run goes on without a copy of its config in {}: {}", folder.string(),
                error.problems().front().what);
  }
}

}  // namespace fairtrain::run
