#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

#include "fairtrain/base/error.h"
#include "fairtrain/decode/ctc/emissions.h"
#include "fairtrain/inference/recognizer.h"

namespace fairtrain::inference {

/// The length of a window, unless the user gives another.
inline constexpr int64_t kWindowSeconds = 40;

/// A stretch of a recording, as the model takes it.
struct Window {
  std::vector<float> samples;
  int64_t first_kept;  ///< The frames before this one only give context, as do those after the last
                       ///< that is kept.
  int64_t kept;
  double done;  ///< The fraction of the recording that its kept frames complete.
};

/// Visits overlapping windows, whose kept frames are the recording's. Returns its length in
/// samples. Throws UserError.
int64_t for_each_window(const AudioInput& input, const std::filesystem::path& file,
                        int64_t window_samples, const std::function<void(const Window&)>& visit);

/// Runs the model over a recording of any length, in overlapping windows. Calls `take` with each
/// stretch of frames in turn, and with the fraction of the recording that is then done. Returns the
/// recording's length in samples. Throws UserError.
int64_t run_in_windows(const Recognizer& recognizer, const std::filesystem::path& file,
                       int64_t window_samples,
                       const std::function<void(const decode::Emissions&, double)>& take);

/// Whether some of `frames` rows from `first` are not numbers. The softmax turns every infinite
/// score into that, except a minus infinity, which only rules a symbol out.
bool has_nan(const Packed& log_probabilities, int64_t first, int64_t frames);

UserError output_not_finite(const std::filesystem::path& file);

}  // namespace fairtrain::inference
