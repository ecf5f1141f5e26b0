#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/train/options.h"

namespace fairtrain::train {

/// Why a checkpoint is written, which decides its names.
struct Occasion {
  int64_t epoch = 0;
  int64_t updates = 0;
  bool by_epoch = false;
  bool by_update = false;
  bool best = false;
  bool stopped = false;  ///< A signal or an error is stopping the run.
  std::optional<double> score;
};

/// The files of `checkpoint.save_dir`, under fairseq's names.
class CheckpointFolder {
 public:
  CheckpointFolder(std::filesystem::path folder, SaveOptions options, Ranking ranking);
  ~CheckpointFolder();
  CheckpointFolder(const CheckpointFolder&) = delete;
  CheckpointFolder& operator=(const CheckpointFolder&) = delete;

  const std::filesystem::path& path() const { return folder_; }
  const SaveOptions& options() const { return options_; }
  std::filesystem::path last() const;

  /// Creates the folder and locks it until this object or the process ends. Only one rank calls it.
  /// Throws UserError if it is not writable, or if another running job has locked it.
  void claim();

  /// Throws UserError if the disk has no room for a checkpoint of `bytes`.
  void require_room(int64_t bytes) const;

  /// The names that a checkpoint gets, with checkpoint_last at the end. May be none.
  std::vector<std::filesystem::path> names(const Occasion& occasion) const;

  /// The save before checkpoint_last, for when that is damaged. Nothing if checkpoint_last was
  /// removed, which is how a user starts afresh.
  std::optional<std::filesystem::path> previous() const;

  /// Call just before checkpoint_last is replaced: the present one becomes previous(). A file that
  /// is not `of_this_run` is not kept, and previous() is then empty.
  void keep_previous(bool of_this_run) const;

  /// Removes previous() if the disk has no room for so many more checkpoints beside it.
  void make_room(int64_t checkpoints) const;

  /// The checkpoints that are kept for their score.
  std::vector<std::filesystem::path> ranked() const;

  /// Removes the files that the keep_* options no longer want.
  void prune() const;

  /// Every checkpoint but checkpoint_last, in series. Within a series the newest comes first.
  std::vector<std::vector<std::filesystem::path>> series() const;

  /// The checkpoints from a later epoch or update than these. After Start::replaces_run they would
  /// be mistaken for the new run's latest, and be kept in place of its own.
  std::vector<std::filesystem::path> ahead_of(int64_t epoch, int64_t updates) const;

  /// Hard-links or copies the files into a new `superseded` subfolder, and returns that.
  std::filesystem::path keep_aside(const std::vector<std::filesystem::path>& files) const;

  /// Records the names of a save until end_save(). If the process is killed after writing only some
  /// of those files, the next claim() writes the others.
  void note_save(const std::vector<std::filesystem::path>& files, int64_t updates) const;
  void end_save() const;

 private:
  void complete_save() const;

  struct Numbered {
    std::filesystem::path file;
    double number;
  };

  std::filesystem::path named(const std::string& stem) const;
  std::filesystem::path named_by_score(double score, int64_t updates) const;
  std::filesystem::path previous_place() const;
  /// The files called checkpoint, `prefix` and then a number, highest first. With `two_numbers` the
  /// number has the form EPOCH_UPDATE, and they are sorted by the update.
  std::vector<Numbered> numbered(const std::string& prefix, bool two_numbers) const;
  std::vector<Numbered> best_first() const;

  std::filesystem::path folder_;
  SaveOptions options_;
  Ranking ranking_;
  int lock_ = -1;
};

}  // namespace fairtrain::train
