#pragma once

#include <chrono>
#include <string_view>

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
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace fairtrain::train
