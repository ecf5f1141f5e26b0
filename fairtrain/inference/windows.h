#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

#include "fairtrain/base/error.h"
#include "fairtrain/decode/ctc/emissions.h"
#include "fairtrain/inference/recognizer.h"

namespace fairtrain::inference {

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
