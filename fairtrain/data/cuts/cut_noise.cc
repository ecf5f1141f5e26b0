#include "fairtrain/data/cuts/cut_noise.h"

#include <algorithm>

#include "fairtrain/data/cuts/cut_features.h"

namespace fairtrain::data {

CutNoise::CutNoise(const std::filesystem::path& manifest, bool from_audio, bool skip_unreadable)
    : noises_(CutList::read(manifest, /*transcribed=*/false, skip_unreadable)),
      from_audio_(from_audio) {
  noises_->for_each([](const Cut& /*parsed*/, int64_t /*row*/) {});
  if (!skip_unreadable) read(noises_->size() - 1, /*frames=*/1000);
}

FilterBanks CutNoise::read(int64_t row, int64_t frames) const {
  Cut cut = noises_->at(row);
  if (!cut.mixed) {
    Cut::Track& track = cut.tracks.front();
    track.samples = std::min(cut.samples, frames * audio::KaldiFilterBank::kHop);
    if (track.audio) track.audio->is_whole_file = false;
  }
  return noises_->filter_banks(cut, row, from_audio_);
}

void CutNoise::mix_into(FilterBanks& speech, int64_t frames, RandomKey key) const {
  constexpr double kProbability = 0.5, kLowestSnr = 10, kHighestSnr = 20;
  Random random(key);
  if (random.uniform() >= kProbability) return;
  const double snr = kLowestSnr + (kHighestSnr - kLowestSnr) * random.uniform(),
               energy = FilterBankMix::energy_of(speech);
  FilterBankMix mix(frames);
  mix.add(speech, 0);
  for (int64_t done = 0; done < frames;) {
    const FilterBanks noise = read(random.below(noises_->size()), frames - done);
    mix.add(noise, done, snr, energy);
    done += std::max<int64_t>(frames_in(noise), 1);
  }
  speech = mix.result();
}

}  // namespace fairtrain::data
