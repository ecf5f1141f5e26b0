#pragma once

#include <string_view>

#include "fairtrain/base/deadline.h"

/// What training adds to a criterion's statistics, beside the dataset's WorkUnit::key.
namespace fairtrain::train {

/// The seconds spent waiting for data, as the mean over ranks.
inline constexpr std::string_view kDataSeconds = "data_seconds";
/// The number of ranks on which memory ran out.
inline constexpr std::string_view kOutOfMemory = "out_of_memory";
/// Utterances that turned out to be unusable when they were read.
inline constexpr std::string_view kSkipped = "skipped";
/// Utterances that were read and used.
inline constexpr std::string_view kUsed = "used";

class Stopwatch {
 public:
  double seconds() const { return Seconds(Clock::now() - start_).count(); }

 private:
  Clock::time_point start_ = Clock::now();
};

}  // namespace fairtrain::train
