#include "fairtrain/data/augmentation.h"

#include <algorithm>

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/effects.h"
#include "fairtrain/audio/excerpt.h"
#include "fairtrain/base/error.h"

namespace fairtrain::data {
namespace {

/// No room echoes for longer; such a file is something else.
constexpr int64_t kLongestResponseSeconds = 30;

AugmentOptions::Decibels declare_decibels(config::Section& augment, std::string_view key,
                                          const std::vector<double>& fallback,
                                          std::string_view help) {
  const auto range = augment.option(key, fallback, help, config::in_range(-100, 100));
  const bool valid = (range.size() == 1 || range.size() == 2) && range.front() <= range.back();
  augment.require(valid, key, fmt::format("{} is not a range", augment.path(key)),
                  "give the lowest and the highest value, like [0,20]");
  return valid ? std::array{range.front(), range.back()} : AugmentOptions::Decibels{};
}

AugmentOptions::Sounds declare_sounds(config::Section& augment, const std::string& kind,
                                      const std::string& what) {
  const std::string manifest = kind + "_manifest", probability = kind + "_prob";
  AugmentOptions::Sounds sounds{
      .manifest = augment.paths().optional<std::string>(
          manifest, fmt::format("A .tsv manifest of {}.", what)),
      .probability = augment.option(probability, 0.5, "The share of the utterances that get one.",
                                    config::in_range(0, 1))};
  augment.require(sounds.manifest || sounds.probability == 0.5 || sounds.probability == 0,
                  probability, fmt::format("there are no {}", what),
                  fmt::format("set {}", augment.path(manifest)));
  return sounds;
}

std::optional<Manifest> read_sounds(const AugmentOptions::Sounds& sounds, int64_t sample_rate) {
  if (!sounds.manifest) return std::nullopt;
  if (std::filesystem::is_directory(*sounds.manifest)) {
    throw UserError({.what = "task.augment needs a manifest, and this is a folder",
                     .where = *sounds.manifest,
                     .fix = "name its train.tsv; 'fairtrain-prepare --no-transcripts' writes one"});
  }
  Manifest manifest = Manifest::read(*sounds.manifest);
  manifest.audit(sample_rate, {.full_limit = 100'000});
  return manifest;
}

double draw_between(const AugmentOptions::Decibels& range, Random& random) {
  return range[0] + (range[1] - range[0]) * random.uniform();
}

}  // namespace

AugmentOptions AugmentOptions::declare(config::Section& task) {
  config::Section augment = task.child("augment");
  AugmentOptions options{
      .speeds = augment.option<std::vector<double>>(
          "speeds", {1}, "Each epoch plays a training utterance at one of these speeds.",
          config::in_range(0.5, 2)),
      .gain = declare_decibels(augment, "gain_db", {0, 0}, "The range of its change in loudness."),
      .noises = declare_sounds(augment, "noise", "noises"),
      .snr = declare_decibels(augment, "snr_db", {5, 20},
                              "The range of the ratio of speech to noise."),
      .responses = declare_sounds(augment, "rir", "impulse responses")};
  augment.require(!options.speeds.empty(), "speeds", "task.augment.speeds is an empty list",
                  "write it like [0.9,1.0,1.1]");
  return options;
}

bool AugmentOptions::changes_speed() const {
  return std::ranges::any_of(speeds, [](double speed) { return speed != 1; });
}

Augmenter::Augmenter(AugmentOptions options, int64_t sample_rate)
    : options_(std::move(options)),
      sample_rate_(sample_rate),
      noises_(read_sounds(options_.noises, sample_rate)),
      responses_(read_sounds(options_.responses, sample_rate)) {
  for (int64_t row = 0; responses_ && row < responses_->size(); ++row) {
    if (responses_->samples(row) <= kLongestResponseSeconds * sample_rate) continue;
    throw UserError(
        {.what = fmt::format("an impulse response lasts over {} s", kLongestResponseSeconds),
         .where = responses_->where(row),
         .fix = "remove its row; noises belong in task.augment.noise_manifest"});
  }
}

double Augmenter::speed(RandomKey key) const {
  return options_.speeds[Random(key.child("speed")).below(std::ssize(options_.speeds))];
}

std::vector<float> Augmenter::read_noise(int64_t count, Random& random) const {
  const std::filesystem::path file = noises_->audio_path(random.below(noises_->size()));
  const audio::Header header = audio::probe(file);
  const int64_t wanted = std::min(header.samples, count * header.sample_rate / sample_rate_ + 1);
  const int64_t first = random.below(header.samples - wanted + 1);
  return audio::resample(audio::load_excerpt(file, first, wanted), header.sample_rate,
                         sample_rate_);
}

void Augmenter::apply(std::vector<float>& samples, double speed, RandomKey key) const {
  if (speed != 1) samples = audio::change_speed(std::move(samples), speed);
  if (Random random(key.child("room"));
      responses_ && random.uniform() < options_.responses.probability) {
    const int64_t row = random.below(responses_->size());
    audio::reverberate(samples, audio::load(responses_->audio_path(row), sample_rate_));
  }
  if (Random random(key.child("noise"));
      noises_ && random.uniform() < options_.noises.probability) {
    const double snr = draw_between(options_.snr, random);
    audio::add_noise(samples, read_noise(std::ssize(samples), random), snr);
  }
  if (Random random(key.child("gain")); options_.gain != AugmentOptions::Decibels{}) {
    audio::amplify(samples, draw_between(options_.gain, random));
  }
}

}  // namespace fairtrain::data
