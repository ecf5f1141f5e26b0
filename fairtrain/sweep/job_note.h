#pragma once

#include <filesystem>
#include <string>

#include "fairtrain/run/recipe.h"

namespace fairtrain::sweep {

/// The note beside a job's checkpoints that says which experiment they belong to, and with which
/// config it ran to its end.
class JobNote {
 public:
  explicit JobNote(const run::Recipe& recipe) : recipe_(recipe) {}

  /// The digest of the experiment whose checkpoints are in `save_folder`, or empty.
  static std::string experiment_in(const std::filesystem::path& save_folder);

  /// Throws if the folder holds the progress of another experiment, which this job would resume.
  bool says_finished() const;

  void write(bool finished) const;

 private:
  /// A hash of the config that includes the stopping options, so that a finished job can be
  /// extended.
  std::string config_digest() const;
  /// A hash of the names, sizes and times of the files in task.data. If it has changed, the job is
  /// started again, and finds out for itself whether its data has.
  std::string data_stamp() const;

  const run::Recipe& recipe_;
};

}  // namespace fairtrain::sweep
