#pragma once

#include <filesystem>
#include <memory>

#include "fairtrain/core/memory.h"
#include "fairtrain/core/spin_limiter.h"
#include "fairtrain/run/recipe.h"
#include "fairtrain/train/state/checkpoint_folder.h"

namespace fairtrain::run {

/// What a rank runs on and writes to: its device, its memory and the run's folders.
class RunEnvironment {
 public:
  /// Collective. The first rank claims the folders and starts the log files.
  RunEnvironment(const Recipe& recipe, distributed::Group& group);

  const Runtime& runtime() const { return runtime_; }
  Memory& memory() { return *memory_; }
  const std::filesystem::path& run_folder() const { return run_folder_; }
  const train::CheckpointFolder& checkpoints() const { return checkpoints_; }

  /// The bytes that this rank's tensors may take, given the host copy that saving needs.
  int64_t memory_limit(int64_t checkpoint_bytes) const;

  /// Where this rank writes a trace, if it does.
  std::optional<std::filesystem::path> trace_file() const;

  /// The most recently saved run folder with the same config name, if this run has a default
  /// folder. Such folders differ only in the digest of their options.
  std::optional<std::filesystem::path> latest_neighbour() const;

  /// Keeps the config in force and the overrides in the run's folder, as Hydra does.
  void record(const config::Value& config) const;

 private:
  const Recipe& recipe_;
  distributed::Group& group_;
  Runtime runtime_;
  std::unique_ptr<Memory> memory_;
  int64_t free_at_start_;
  std::filesystem::path run_folder_;
  train::CheckpointFolder checkpoints_;
  std::optional<SpinLimiter> spin_limiter_;
};

}  // namespace fairtrain::run
