#include "fairtrain/data/cuts/cut_features.h"

#include <algorithm>
#include <cmath>

#include <Eigen/Core>

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/excerpt.h"
#include "fairtrain/audio/sinc_speed.h"
#include "fairtrain/base/error.h"
#include "fairtrain/data/cuts/feature_files.h"

namespace fairtrain::data {
namespace {

constexpr int64_t kFilterBins = audio::KaldiFilterBank::kBins;

auto as_array(const FilterBanks& values) {
  return Eigen::Map<const Eigen::ArrayXf>(values.data(), std::ssize(values));
}

std::vector<float> read_cut_audio(const CutAudio& source, int64_t samples) {
  constexpr int64_t kRate = audio::KaldiFilterBank::kSampleRate;
  // Manifests round their durations, and decoders differ on where an MP3 ends.
  constexpr double kSlackSeconds = 0.5;
  const audio::Header header = audio::probe(source.file);
  const double has = 1.0 * header.samples / header.sample_rate,
               needs = (source.start_seconds + 1.0 * samples / kRate) * source.speed;
  if (source.start_seconds < 0 || needs > has + kSlackSeconds ||
      (source.is_whole_file && has > needs + kSlackSeconds)) {
    throw UserError(
        {fmt::format("the recording has {:.2f} s, and the manifest expects {:.2f} s", has, needs),
         source.file.string(), "make the manifest again from these files"});
  }
  const auto read = [&](int64_t first, int64_t count) {
    const int64_t begin = std::clamp<int64_t>(first, 0, header.samples),
                  end = std::clamp<int64_t>(first + count, begin, header.samples);
    std::vector<float> padded(count);
    if (end > begin)
      std::ranges::copy(audio::load_excerpt(source.file, begin, end - begin, source.channel),
                        padded.begin() + (begin - first));
    return padded;
  };
  const int64_t first = std::llround(source.start_seconds * header.sample_rate),
                count = std::llround(1.0 * samples * header.sample_rate / kRate);
  std::vector<float> wave = audio::resample(
      source.speed == 1
          ? read(first, count)
          : audio::read_at_speed(read, header.sample_rate, source.speed, first, count),
      header.sample_rate, kRate);
  wave.resize(samples);
  for (float& sample : wave) sample *= static_cast<float>(source.gain);
  return wave;
}

/// Rounding may leave a stretch a frame short, and its last frame is then repeated.
void fit_frames(FilterBanks& values, int64_t frames) {
  const int64_t has = frames_in(values);
  if (has < frames - 1 || (has == 0 && frames > 0)) {
    throw UserError(
        {.what = fmt::format("the stored features have {} frames, and the manifest expects {}", has,
                             frames),
         .fix = "compute the features again"});
  }
  values.resize(frames * kFilterBins);
  if (has < frames)
    std::copy_n(values.end() - 2 * kFilterBins, kFilterBins, values.end() - kFilterBins);
}

FilterBanks read_track(const Cut::Track& track, bool from_audio) {
  const int64_t frames = audio::KaldiFilterBank::frames(track.samples);
  FilterBanks values;
  if (track.padding) {
    values.assign(frames * kFilterBins, *track.padding);
  } else if (track.audio && (from_audio || !track.features)) {
    values = audio::KaldiFilterBank::of(read_cut_audio(*track.audio, track.samples));
  } else if (track.features) {
    values = read_stored_features(*track.features, frames);
    fit_frames(values, frames);
  } else {
    throw UserError({.what = fmt::format("the cut has no features, and {}", track.audio_obstacle),
                     .fix = "compute and store its features with lhotse"});
  }
  if (!as_array(values).allFinite())
    throw UserError({.what = "some of the cut's features are not finite",
                     .fix = "check its audio, or take it out of the manifest"});
  return values;
}

}  // namespace

FilterBanks read_filter_banks(const Cut& cut, bool from_audio) {
  if (!cut.mixed) return read_track(cut.tracks.front(), from_audio);
  auto reference = std::ranges::find_if(cut.tracks, &Cut::Track::is_reference);
  if (reference == cut.tracks.end())
    reference = std::ranges::find_if(
        cut.tracks, [](const Cut::Track& track) { return !track.padding && !track.snr; });

  std::vector<FilterBanks> sounds;
  int64_t frames = 0;
  for (const Cut::Track& track : cut.tracks) {
    frames = std::max(
        frames, track.first_frame + frames_in(sounds.emplace_back(read_track(track, from_audio))));
  }
  if (sounds.empty()) return {};
  const double energy = FilterBankMix::energy_of(
      sounds[reference == cut.tracks.end() ? 0 : reference - cut.tracks.begin()]);
  FilterBankMix mix(frames);
  for (size_t i = 0; i < sounds.size(); ++i)
    mix.add(sounds[i], cut.tracks[i].first_frame, cut.tracks[i].snr, energy);
  FilterBanks values = mix.result();
  fit_frames(values, audio::KaldiFilterBank::frames(cut.samples));
  return values;
}

double FilterBankMix::energy_of(const FilterBanks& sound) {
  const Eigen::ArrayXf energies = as_array(sound).exp();
  return energies.cast<double>().sum();
}

void FilterBankMix::add(const FilterBanks& sound, int64_t first_frame, std::optional<double> snr,
                        double reference_energy) {
  const int64_t first = first_frame * kFilterBins,
                count = std::min(std::ssize(sound), std::ssize(energies_) - first);
  if (count <= 0) return;
  const Eigen::ArrayXf energies = as_array(sound).exp();
  const double own = energies.cast<double>().sum();
  const double gain = snr && reference_energy > 0 && own > 0
                          ? std::pow(10, -*snr / 10) * reference_energy / own
                          : 1;
  Eigen::Map<Eigen::ArrayXf>(energies_.data() + first, count) +=
      static_cast<float>(gain) * energies.head(count);
}

FilterBanks FilterBankMix::result() const {
  FilterBanks values(energies_.size());
  Eigen::Map<Eigen::ArrayXf>(values.data(), std::ssize(values)) =
      as_array(energies_).max(1e-10F).log();
  return values;
}

}  // namespace fairtrain::data
