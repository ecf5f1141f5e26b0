#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/config/declarations.h"
#include "fairtrain/config/hydra/compose.h"
#include "fairtrain/core/catalog.h"
#include "fairtrain/core/weight_plan.h"
#include "fairtrain/distributed/launch/launch.h"
#include "fairtrain/distributed/replicas/replicas.h"
#include "fairtrain/optim/loss_scaler.h"
#include "fairtrain/report/reporter.h"
#include "fairtrain/schedule/schedule.h"
#include "fairtrain/train/options.h"
#include "fairtrain/tuning/options.h"

namespace fairtrain::run {

struct CommonOptions {
  int64_t seed;
  bool force_cpu;
  at::ScalarType precision;
  bool half_on_cpu;
  tuning::KernelOptions kernels;
  bool profile;
  std::optional<double> memory_limit_gb;
  std::vector<std::string> notices;  ///< Warnings about options such as common.amp, run as fp16.

  static CommonOptions declare(config::Section& common);
};

/// The options that every run has, whichever components it names.
struct RunOptions {
  CommonOptions common;
  report::ReportOptions report;
  optim::LossScaleOptions loss_scale;
  distributed::LaunchOptions launch;
  distributed::ReplicaOptions replicas;
  train::DatasetOptions dataset;
  train::OptimizationOptions optimization;
  WeightPlan weights;
  train::AgendaOptions agenda;
  train::Ranking ranking;
  train::SaveOptions save;
  train::RestoreOptions restore;
  std::optional<std::string> run_folder;

  static RunOptions declare(const config::Reader& reader);
};

/// A job's config, checked and typed. Making one opens no file, unless it has
/// optimization.fit_to_data.
struct Recipe {
  RunOptions options;
  TaskBuilder task;
  ModelBuilder model;
  CriterionBuilder criterion;
  OptimizerBuilder optimizer;
  std::shared_ptr<const schedule::Schedule> schedule;

  config::Value config;  ///< Every option with the value in force.
  /// The options that must be the same on every rank: those that decide the results or when ranks
  /// synchronise. Paths are not among them, since machines may keep the same files in different
  /// places.
  std::vector<std::string> shared_keys;
  std::string digest;                ///< A hash of the option values that decide the results.
  std::vector<std::string> plugins;  ///< The file names of the loaded plug-ins.
  std::vector<std::string> overrides;
  std::filesystem::path run_folder;
  std::vector<std::string> notices;

  /// Where the run's checkpoints and metrics go.
  std::filesystem::path save_folder() const { return run_folder / options.save.folder; }

  /// Throws one UserError with all that is wrong.
  static Recipe read(const config::Job& job, const std::string& config_name,
                     const Catalog& catalog);

  /// A config file that asks for this run again. `described` is `config` with what the model took
  /// from files.
  std::string to_config_file(const config::Value& described) const;
};

/// `config` with `hydra.run.dir` at its default if it was not set, so that interpolations can name
/// it, and with the defaults that its model brings. Values need not be valid or complete.
config::Value with_run_folder(config::Value config, const std::string& config_name,
                              const Catalog& catalog);

/// Declares common.user_dir. Without this call, the reader warns that the option has no effect.
std::optional<std::string> declare_user_dir(const config::Reader& reader);

/// A run's default folder, such as "outputs/base-1a2b3c4d".
std::string default_folder(std::string_view parent, const std::string& config_name,
                           std::string_view digest);

/// Every option that a recipe can have, and those that `declare_more` adds.
config::Declarations declarations_of(
    const Catalog& catalog, const std::function<void(const config::Reader&)>& declare_more);

}  // namespace fairtrain::run
