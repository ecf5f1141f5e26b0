#include "fairtrain/data/clips/noise.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/filter_bank.h"
#include "fairtrain/audio/stream.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/data/manifest.h"
#include "fairtrain/data/parallel.h"

namespace fairtrain::data {
namespace {

namespace fs = std::filesystem;

constexpr float kFullScale = 32768;

double root_mean_square(std::span<const float> samples) {
  double sum = 0;
  for (const double sample : samples) sum += sample * sample;
  return std::sqrt(sum / static_cast<double>(samples.size()));
}

/// A relative path is tried from the working directory, the list's folder and the one above that.
fs::path locate_noise(std::string_view name, const fs::path& list) {
  const fs::path folder = fs::absolute(list).lexically_normal().parent_path();
  for (const fs::path& base : {fs::path(), folder, folder.parent_path()}) {
    if (is_file(base / name)) return base / name;
  }
  return name;
}

}  // namespace

std::vector<float> to_integer_scale(std::vector<float> samples) {
  for (float& sample : samples) sample *= kFullScale;
  return samples;
}

void mix_noises(std::span<float> samples, std::span<const std::vector<float>> noises,
                double snr_decibels) {
  const size_t period = std::ranges::min_element(noises, {}, &std::vector<float>::size)->size();
  if (period == 0 || samples.empty()) return;
  std::vector<float> noise(samples.size());
  for (size_t i = 0; i < noise.size(); ++i) {
    for (const std::vector<float>& one : noises) noise[i] += one[i % period];
    if (noises.size() > 1) noise[i] = std::floor(noise[i] / static_cast<float>(noises.size()));
  }
  const double level = root_mean_square(noise);
  if (level == 0) return;
  const double gain = root_mean_square(samples) / std::pow(10, snr_decibels / 20) / level;
  std::vector<double> mixed(samples.size());
  for (size_t i = 0; i < mixed.size(); ++i) mixed[i] = samples[i] + gain * noise[i];
  const auto [lowest, highest] = std::ranges::minmax(mixed);
  const bool clips = highest > kFullScale - 1 || lowest < -kFullScale;
  const double scale = !clips               ? 1
                       : highest >= -lowest ? (kFullScale - 1) / highest
                                            : -kFullScale / lowest;
  for (size_t i = 0; i < mixed.size(); ++i)
    samples[i] = std::trunc(static_cast<float>(mixed[i] * scale));
}

NoiseOptions NoiseOptions::declare(config::Section& section) {
  NoiseOptions options{
      .folder = section.paths().optional<std::string>(
          "noise_wav", "A folder whose SUBSET.tsv lists a noise file on each line."),
      .probability =
          section.option("noise_prob", 0.0, "The chance that a clip gets noise, in every subset.",
                         config::in_range(0, 1)),
      .snr = section.option<std::vector<double>>(
          "noise_snr", {0},
          "The signal-to-noise ratio in dB, or (low,high) for a random whole one.",
          config::in_range(-200, 200)),
  };
  const std::vector<double>& snr = options.snr;
  section.require(snr.size() == 1 || (snr.size() == 2 && std::ceil(snr[0]) <= std::floor(snr[1])),
                  "noise_snr",
                  fmt::format("{} is neither a number nor a range", section.path("noise_snr")),
                  "write it like 0, or like [-5,5]");
  section.require(
      options.probability == 0 || options.folder, "noise_prob",
      fmt::format("{} is above 0, but there is no noise", section.path("noise_prob")),
      fmt::format("set {} to the folder with the lists of noise files", section.path("noise_wav")));
  return options;
}

NoiseMixer::NoiseMixer(NoiseOptions options, const std::string& subset)
    : options_(std::move(options)) {
  if (options_.probability == 0) return;
  const fs::path list = fs::path(options_.folder.value_or("")) / (subset + ".tsv");
  if (!is_file(list)) {
    throw UserError({fmt::format("there is no list of noises for the subset '{}'", subset),
                     list.string(), "write this file, with the path of a recording on each line"});
  }
  std::vector<int64_t> lines;
  for_each_line(list, [&](std::string_view line, int64_t number) {
    if (trim(line).empty()) return;
    files_.push_back(locate_noise(trim(line), list));
    lines.push_back(number);
  });
  if (files_.empty())
    throw UserError({"the list of noises is empty", list.string(),
                     "write the path of a recording on each line"});
  const std::vector<int64_t> checked = rows_to_audit(std::ssize(files_), 10'000);
  visit_in_parallel(std::ssize(checked), [&](int64_t i) {
    try {
      audio::probe(files_[checked[i]]);
    } catch (const UserError& error) {
      throw UserError(
          {error.problems().front().what,
           fmt::format("{}:{} ({})", list.string(), lines[checked[i]], files_[checked[i]].string()),
           "write just the path of a recording on each line, with no root above them"});
    }
  });
}

void NoiseMixer::apply(std::span<float> samples, RandomKey key) const {
  Random chance(key);
  if (chance.uniform() >= options_.probability) return;
  std::vector<std::vector<float>> noises;
  for (int64_t i = 0; i < options_.count; ++i) {
    audio::Stream stream(files_[chance.below(std::ssize(files_))],
                         audio::LogFilterBank::kSampleRate);
    noises.push_back(
        to_integer_scale(stream.read(0, std::min(stream.size(), std::ssize(samples)))));
  }
  double snr = options_.snr.front();
  if (options_.snr.size() == 2) {
    snr = std::ceil(snr);
    snr += static_cast<double>(chance.below(std::llround(std::floor(options_.snr[1]) - snr) + 1));
  }
  mix_noises(samples, noises, snr);
}

uint64_t NoiseMixer::names_digest() const {
  RandomKey digest(0);
  for (const fs::path& file : files_) digest = digest.child(file.filename().native());
  return digest.bits();
}

}  // namespace fairtrain::data
