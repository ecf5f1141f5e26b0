#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "fairtrain/audio/silence.h"
#include "fairtrain/capabilities/audio_model.h"
#include "fairtrain/core/batch.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::tasks {

/// A file's audio as the model takes it: mono, at the model's sample rate, and with silence removed
/// and normalised if `input` asks. `kept` receives which parts of the file were kept.
std::vector<float> read_waveform(const std::filesystem::path& file, const AudioInput& input,
                                 audio::Sounding* kept = nullptr);

/// The stream kAudio, in host memory that suits a copy to `device`.
Padded pad_waveforms(std::span<const std::vector<float>> waveforms, at::Device device);

/// A stream of symbols, padded with `pad`, in host memory that suits a copy to
/// `device`.
Padded pad_labels(std::span<const std::vector<int32_t>> transcripts, at::Device device,
                  int64_t pad = text::Dictionary::kPad);

}  // namespace fairtrain::tasks
