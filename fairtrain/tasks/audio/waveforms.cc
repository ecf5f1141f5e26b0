#include "fairtrain/tasks/audio/waveforms.h"

#include <algorithm>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/pulse.h"
#include "fairtrain/core/upload.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::tasks {

std::vector<float> read_waveform(const std::filesystem::path& file, const AudioInput& input,
                                 audio::Sounding* kept) {
  std::vector<float> samples = audio::load(file, input.sample_rate);
  audio::Sounding sounding = input.drop_silence ? audio::drop_silence(samples)
                                                : audio::Sounding{.samples = std::ssize(samples)};
  if (kept != nullptr) *kept = std::move(sounding);
  if (input.normalize) audio::normalize(samples);
  pulse::beat();
  return samples;
}

Padded pad_waveforms(std::span<const std::vector<float>> waveforms, at::Device device) {
  Padded padded;
  for (const std::vector<float>& samples : waveforms) padded.lengths.push_back(std::ssize(samples));
  const int64_t longest = std::ranges::max(padded.lengths);
  padded.values = staging_tensor({std::ssize(waveforms), longest}, at::kFloat, device);
  auto* row = padded.values.data_ptr<float>();
  for (const std::vector<float>& samples : waveforms) {
    std::fill(std::ranges::copy(samples, row).out, row + longest, 0.0F);
    row += longest;
  }
  return padded;
}

Padded pad_labels(std::span<const std::vector<int32_t>> transcripts, at::Device device,
                  int64_t pad) {
  Padded targets;
  for (const auto& transcript : transcripts) targets.lengths.push_back(std::ssize(transcript));
  const int64_t longest = std::max<int64_t>(1, std::ranges::max(targets.lengths));
  targets.values = staging_tensor({std::ssize(transcripts), longest}, at::kLong, device);
  auto* row = targets.values.data_ptr<int64_t>();
  for (const auto& transcript : transcripts) {
    std::fill(std::ranges::copy(transcript, row).out, row + longest, pad);
    row += longest;
  }
  return targets;
}

}  // namespace fairtrain::tasks
