#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "fairtrain/audio/silence.h"
#include "fairtrain/core/batch.h"
#include "fairtrain/core/model.h"

namespace fairtrain::tasks {

/// A file's audio as the model takes it: mono, at its rate, and if it asks without silence and
/// normalised. `kept` is told what was left of the file.
std::vector<float> read_waveform(const std::filesystem::path& file, const AudioInput& input,
                                 audio::Sounding* kept = nullptr);

/// The stream kAudio, in host memory that suits a copy to `device`.
Padded pad_waveforms(std::span<const std::vector<float>> waveforms, at::Device device);

/// A stream of symbols, padded with the dictionary's pad, in the same kind of memory.
Padded pad_labels(std::span<const std::vector<int32_t>> transcripts, at::Device device);

}  // namespace fairtrain::tasks
