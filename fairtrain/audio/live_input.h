#pragma once

#include <cstdint>
#include <functional>
#include <span>

namespace fairtrain::audio {

/// Reads standard input to its end, and hands each portion to `take` as soon as it has come: mono,
/// at `sample_rate`, with full scale at 1. The input is a WAV of 16-bit or float samples, whose
/// stated length may be open; or with no header 16-bit mono at `sample_rate`. Throws UserError.
void read_live_input(int64_t sample_rate, const std::function<void(std::span<const float>)>& take);

}  // namespace fairtrain::audio
