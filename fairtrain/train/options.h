#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/config/section.h"
#include "fairtrain/data/batching.h"

/// The groups of options that steer training, whatever is trained.
namespace fairtrain::train {

struct DatasetOptions {
  std::string train_subset;
  std::vector<std::string> valid_subsets;  ///< Empty if validation is disabled.
  data::BatchLimits train_limits;
  data::BatchLimits valid_limits;
  std::optional<double> max_seconds;  ///< A further limit on a batch of audio.
  bool skip_long_valid;
  std::optional<int64_t> max_valid_steps;
  int64_t curriculum;
  int64_t threads;
  int64_t prefetch;

  static DatasetOptions declare(config::Section& dataset);
};

struct OptimizationOptions {
  std::vector<double> lr;
  std::vector<int64_t> update_freq;
  double clip_norm;
  bool skip_remainder_batch;
  int64_t average_period;
  std::optional<bool> merge_batches;  ///< Nothing for `auto`.

  static OptimizationOptions declare(config::Section& optimization);
};

/// When to log, validate, save and stop. For each interval and limit, 0 means never.
struct AgendaOptions {
  int64_t log_updates;
  bool validates;
  int64_t validate_epochs;
  int64_t validate_updates;
  int64_t validate_after;
  int64_t save_epochs;
  int64_t save_updates;
  double save_seconds;
  int64_t max_update;
  int64_t max_epoch;
  double max_seconds;
  double min_lr;
  int64_t patience;

  static AgendaOptions declare(const config::Reader& reader, const DatasetOptions& data);
};

/// The validation score by which checkpoints are ranked.
struct Ranking {
  std::string metric;
  bool maximize;

  bool better(double score, double than) const { return maximize ? score > than : score < than; }

  static Ranking declare(config::Section& checkpoint);
};

/// Which checkpoints are written and kept. A count of 0 or less keeps all.
struct SaveOptions {
  std::string folder;
  std::string suffix;
  bool enabled;
  bool epoch_files;
  bool last_file;
  bool optimizer_state;
  int64_t keep_updates;
  int64_t keep_updates_multiple;
  int64_t keep_epochs;
  int64_t keep_best;  ///< Here 0 or less writes no such files.

  static SaveOptions declare(config::Section& checkpoint);
};

/// Which parts of a checkpoint's training state are reset instead of restored.
struct Resets {
  bool optimizer = false;  ///< Also resets the update count and the best score.
  bool data = false;
  bool meters = false;
};

struct RestoreOptions {
  std::optional<std::string> restore_file;  ///< Nothing for the folder's last checkpoint.
  std::optional<std::string> continue_once;
  std::optional<std::string> finetune_from;
  Resets resets;

  static RestoreOptions declare(config::Section& checkpoint);
};

}  // namespace fairtrain::train
