#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "fairtrain/config/value.h"
#include "fairtrain/core/catalog.h"
#include "fairtrain/train/state/checkpoint_folder.h"

namespace fairtrain::train {

/// Where a run begins.
struct Start {
  std::optional<StartingPoint> point;  ///< Nothing for a new run.
  Resets resets;
  bool from_own_folder = false;
  /// The run does not resume from the folder's newest checkpoint, so it replaces the run that was
  /// there.
  bool replaces_run = false;
  /// Checkpoints of the folder that could not be read.
  std::vector<std::filesystem::path> damaged;
};

/// Chooses the checkpoint to start from. The folder's own newest one wins over finetune_from_model
/// and continue_once, and also over restore_file and reset_* if its run was started with the same
/// values, so that repeating a command resumes it. `config` is the config in force. Throws
/// UserError if a named file cannot be read, or if the folder has checkpoints and all are damaged.
/// Throws RunError if the system fails to read one, or if it exceeds this rank's `host_bytes`.
Start find_start(RestoreOptions options, const CheckpointFolder& folder,
                 const config::Value& config, int64_t host_bytes);

/// Renames the damaged files, so that no later save replaces them. One rank calls it, after all
/// ranks have read their checkpoint.
void set_aside_damaged(const Start& start);

/// Throws UserError, with the difference, if the run that is continued had another dictionary.
void require_same_dictionary(const StartingPoint& start, const Task& task);

/// Logs each option that differs from the continued run's.
void list_changed_options(const StartingPoint& start, const config::Value& config);

}  // namespace fairtrain::train
