#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "fairtrain/checkpoint/model_files.h"
#include "fairtrain/checkpoint/node.h"

namespace fairtrain::checkpoint {

/// The mean of a model's weights over its whole run so far (optimization.average_period). The
/// running averages of two checkpoints give the mean over the updates between them.
struct RunningAverage {
  /// The average's name in the optimizer's state.
  static constexpr const char* kSlot = "model_avg";

  Node weights;         ///< A Dict. It need not have the tensors that never change.
  int64_t updates = 0;  ///< The last update that the average includes.
  Node model;  ///< The weights themselves, which are their own mean until they first train.
  config::Value options;  ///< The config of a fairtrain run. Null for another trainer's.

  /// Throws UserError if the checkpoint has none.
  static RunningAverage of_own_checkpoint(const ModelFiles& files);
  [[noreturn]] static void refuse_absent(const ModelFiles& files);

  /// Replaces `model`'s tensors by their mean since `earlier`, which is empty for the run's start.
  /// Throws UserError if that stretch holds no sample, or if the two runs have different seeds.
  void apply_since(const RunningAverage& earlier, Node::Dict& model) const;
};

/// icefall's way to name the checkpoints to average: `count` epochs up to `epoch`, or that many
/// saves by updates up to `update`.
struct AveragedSpan {
  std::optional<int64_t> epoch;
  std::optional<int64_t> update;
  int64_t count = 1;

  /// The span's files in a folder of fairtrain's or icefall's, oldest first. With `ends_only`, just
  /// the span's last file and the file before its first, which a span from the first epoch lacks.
  /// Throws UserError.
  std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder,
                                              bool ends_only) const;
};

/// A run's saves after epochs, or by updates, under fairtrain's names or icefall's, by their
/// numbers.
std::map<int64_t, std::filesystem::path> numbered_saves(const std::filesystem::path& folder,
                                                        bool by_updates);
/// The epoch or the update in the name of a numbered save; nothing for any other name.
std::optional<int64_t> number_of_save(const std::filesystem::path& file, bool by_updates);

}  // namespace fairtrain::checkpoint
