#pragma once

#include <cstdint>
#include <filesystem>
#include <set>

namespace fairtrain::compare {

/// What only a run's hydra_train.log records.
struct RunLog {
  enum class Ending {
    kUnknown,   ///< There is no log.
    kNone,      ///< It is still training, or was interrupted or killed.
    kFinished,  ///< It trained to its end.
    kDiverged,  ///< It gave up on a loss or gradients that were not finite.
    kFailed,    ///< It gave up with another error.
  };

  Ending ending = Ending::kUnknown;  ///< That of the run's latest start.
  /// The updates whose models it calls collapsed. Release 0.1.0 recorded that nowhere else.
  std::set<int64_t> collapses;

  static RunLog read(const std::filesystem::path& run_folder);
};

}  // namespace fairtrain::compare
