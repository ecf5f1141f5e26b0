#include "fairtrain/run/fit_to_data.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/data/transcripts.h"

namespace fairtrain::run {
namespace {

/// The length of a manifest's audio. It counts samples at each file's own rate, so the mean rate is
/// estimated from the headers of about a hundred files.
double seconds_in(const data::Manifest& manifest) {
  constexpr int64_t kProbed = 100;
  double samples = 0, probed_samples = 0, probed_seconds = 0;
  for (const int64_t count : manifest.all_samples()) samples += static_cast<double>(count);
  for (int64_t row = 0; row < manifest.size(); row += manifest.size() / kProbed + 1) {
    try {
      const audio::Header header = audio::probe(manifest.audio_path(row));
      probed_seconds +=
          static_cast<double>(header.samples) / static_cast<double>(header.sample_rate);
      probed_samples += static_cast<double>(manifest.samples(row));
    } catch (const UserError&) {
      continue;  // The audit reports it.
    }
  }
  return probed_samples > 0 ? samples * probed_seconds / probed_samples : 0;
}

/// The audio in an average batch, under the tightest of the limits that `dataset` sets.
double seconds_per_batch(config::Section& dataset, double seconds_per_utterance) {
  // Padding and whole utterances leave a batch about four fifths full.
  constexpr double kFullness = 0.8, kSecondsPerToken = kFullness / 16000;
  std::vector<double> limits;
  if (const auto tokens = dataset.optional<int64_t>("max_tokens", ""))
    limits.push_back(kSecondsPerToken * static_cast<double>(*tokens));
  if (const auto duration = dataset.optional<double>("max_duration", ""))
    limits.push_back(kFullness * *duration);
  if (const auto utterances = dataset.optional<int64_t>("batch_size", ""))
    limits.push_back(seconds_per_utterance * static_cast<double>(*utterances));
  // The recipe reports a limit that is missing or out of range.
  std::erase_if(limits, [](double limit) { return !(limit > 0); });
  return limits.empty() ? seconds_per_utterance : std::ranges::min(limits);
}

}  // namespace

bool declare_fit_to_data(const config::Reader& reader) {
  return reader.section("optimization")
      .option(
          "fit_to_data", false,
          "Choose the length, warm-up, freezing and validation from the hours of training audio.");
}

config::Value fitted_to_data(config::Value config, std::vector<std::string>& notices) {
  using config::Value;
  // This reader's problems are the recipe's too, which reports them.
  const config::Reader reader(config, config::Reader::Unknown::kIgnore);
  if (!declare_fit_to_data(reader)) return config;
  config::Section dataset = reader.section("dataset"),
                  optimization = reader.section("optimization");
  const auto folder = reader.section("task").paths().option<std::string>("data", "", "");
  // Without the folder the task reports that, after any other problems of the recipe.
  const bool has_data = std::filesystem::is_directory(folder);
  const auto subsets = dataset.comma_separated().option<std::string>("train_subset", "train", "");
  double seconds = 0;
  int64_t utterances = 0;
  for (const std::string_view name : split_at(subsets, ',')) {
    if (!has_data) break;
    const data::Manifest manifest =
        data::Manifest::read(data::find_manifest(folder, trim(name), "dataset.train_subset"));
    seconds += seconds_in(manifest);
    utterances += manifest.size();
  }
  const double hours = seconds / 3600;

  const std::vector<int64_t> accumulated =
      optimization.option<std::vector<int64_t>>("update_freq", {1}, "");
  const double per_update =
      seconds_per_batch(dataset, seconds > 0 ? seconds / static_cast<double>(utterances) : 1) *
      static_cast<double>(accumulated.empty() ? 1 : std::max<int64_t>(accumulated.back(), 1));
  // Less data takes more epochs, and CTC needs many updates to get past blanks however little there
  // is.
  constexpr int64_t kFewestUpdates = 1000, kLongestWarmUp = 2000, kLongestFreeze = 500,
                    kValidations = 20, kShortestInterval = 50;
  const double epochs = std::clamp(15 * std::pow(hours, -0.25), 5.0, 40.0);
  auto given = optimization.option<int64_t>("max_update", 0, "");
  if (const auto most = optimization.option<int64_t>("max_epoch", 0, ""); given <= 0 && most > 0)
    given = std::llround(std::ceil(static_cast<double>(most) * seconds / per_update));
  const int64_t updates =
      given > 0 ? given
                : std::max<int64_t>(kFewestUpdates,
                                    100 * std::llround(epochs * seconds / per_update / 100));
  const double warming =
      static_cast<double>(std::min(updates / 10, kLongestWarmUp)) / static_cast<double>(updates);

  std::vector<std::string> chosen;
  const auto choose = [&](std::string_view key, Value::Data data) {
    if (const Value* set = config.find(key); set != nullptr && !set->is_null()) return;
    const Value value(std::move(data), "optimization.fit_to_data");
    chosen.push_back(fmt::format("{}={}", key, replace_all(to_json(value), " ", "")));
    config.set(key, value);
  };
  const auto share = [](double part) { return Value(std::round(part * 1e4) / 1e4); };
  choose("optimization.max_update", updates);
  choose("model.freeze_finetune_updates", std::min(updates / 10, kLongestFreeze));
  choose("dataset.validate_interval_updates", std::max(updates / kValidations, kShortestInterval));
  const Value rising = share(warming);
  if (reader.section("lr_scheduler").option<std::string>("_name", "", "") == "tri_stage") {
    choose("lr_scheduler.phase_ratio",
           Value::List{rising, share(0.5 - *rising.get<double>()), Value(0.5)});
  }
  if (has_data && !chosen.empty())
    notices.push_back(fmt::format("for {:.2f} hours of training audio, the recipe chose {}", hours,
                                  fmt::join(chosen, " ")));
  return config;
}

}  // namespace fairtrain::run
