#include "fairtrain/tasks/audio/waveforms.h"

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/pulse.h"
#include "fairtrain/tasks/pad_rows.h"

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
  return pad_rows(waveforms, 0.0F, device);
}

Padded pad_labels(std::span<const std::vector<int32_t>> transcripts, at::Device device,
                  int64_t pad) {
  return pad_rows(transcripts, pad, device);
}

}  // namespace fairtrain::tasks
