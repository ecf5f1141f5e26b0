#include "fairtrain/tasks/audio/audio_dataset.h"

#include <algorithm>

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/effects.h"
#include "fairtrain/base/log.h"

namespace fairtrain::tasks {
namespace {

/// Validation takes each utterance once, as it is.
CorpusOptions options_for(Task::Purpose purpose, CorpusOptions options) {
  if (purpose == Task::Purpose::kTraining) return options;
  options.augment = {};
  options.mixture = {.keys = options.mixture.keys};
  return options;
}

RandomKey augmentation_key(RandomKey reading_key, int64_t id) {
  return reading_key.child("augment").child(id);
}

}  // namespace

AudioDataset::AudioDataset(const std::string& subset, Task::Purpose purpose, CorpusOptions options,
                           AudioInput input, std::optional<int64_t> crop_size)
    : options_(options_for(purpose, std::move(options))),
      input_(std::move(input)),
      crop_size_(crop_size.value_or(INT64_MAX)),
      mixture_(subset, options_.mixture),
      augmenter_(options_.augment, input_.sample_rate) {}

const AudioCorpus& AudioDataset::add_corpus(data::Manifest manifest,
                                            const AudioCorpus::FramesNeeded& frames_needed) {
  AudioInput unnormalized = input_;
  unnormalized.normalize = false;  // That comes after augmentation.
  const AudioCorpus& added =
      corpora_.emplace_back(std::move(manifest), options_, unnormalized, frames_needed);
  const int64_t first = first_ids_.emplace_back(std::ssize(sizes_));
  for (const int64_t row : added.ids()) ids_.push_back(first + row);
  for (const int64_t size : added.manifest().all_samples()) {
    sizes_.push_back(std::min(size, crop_size_));
  }
  if (corpora_.size() == names().size() && mixture_.resamples()) announce_shares();
  return added;
}

AudioDataset::Place AudioDataset::locate(int64_t id) const {
  const size_t index = std::ranges::upper_bound(first_ids_, id) - first_ids_.begin() - 1;
  return {index, id - first_ids_[index]};
}

std::string AudioDataset::describe(int64_t id) const {
  const Place place = locate(id);
  return corpora_[place.corpus].describe(place.row);
}

uint64_t AudioDataset::fingerprint() const {
  uint64_t digest = 0;
  for (size_t i = 0; i < corpora_.size(); ++i) {
    const uint64_t own = corpora_[i].fingerprint([&](int64_t row) { return label_hash({i, row}); });
    digest = i == 0 ? own : RandomKey(digest).child(own).bits();
  }
  return digest;
}

int64_t AudioDataset::size_at_speed(int64_t id, double speed) const {
  if (speed == 1) return sizes_[id];
  const auto [index, row] = locate(id);
  return std::min(audio::length_at_speed(corpora_[index].manifest().samples(row), speed),
                  crop_size_);
}

BatchShape AudioDataset::shape(std::span<const int64_t> ids) const {
  const double slowest = std::min(std::ranges::min(options_.augment.speeds), 1.0);
  std::vector<int64_t> lengths;
  for (const int64_t id : ids) lengths.push_back(size_at_speed(id, slowest));
  return {{{std::string(kAudio), Lengths::of(std::move(lengths))}}};
}

std::vector<int64_t> AudioDataset::count_draws(
    const std::vector<std::vector<int64_t>>& ids_by_corpus) const {
  std::vector<int64_t> utterances;
  std::vector<double> lengths;
  for (const std::vector<int64_t>& ids : ids_by_corpus) {
    utterances.push_back(std::ssize(ids));
    double& length = lengths.emplace_back();
    for (const int64_t id : ids) length += sizes_[id];
  }
  return mixture_.draws(utterances, lengths);
}

void AudioDataset::announce_shares() const {
  std::vector<std::vector<int64_t>> by_corpus(corpora_.size());
  for (const int64_t id : ids_) by_corpus[locate(id).corpus].push_back(id);
  const std::vector<int64_t> draws = count_draws(by_corpus);
  for (size_t i = 0; i < draws.size(); ++i) {
    log::info("corpus '{}': an epoch draws {} from its {} utterances", names()[i], draws[i],
              by_corpus[i].size());
  }
}

std::vector<int64_t> AudioDataset::draw(const EpochRequest& request) const {
  if (!mixture_.resamples()) return {request.ids.begin(), request.ids.end()};
  std::vector<std::vector<int64_t>> by_corpus(corpora_.size());
  for (const int64_t id : request.ids) by_corpus[locate(id).corpus].push_back(id);
  const std::vector<int64_t> draws = count_draws(by_corpus);
  return data::draw_utterances(std::move(by_corpus), draws,
                               RandomKey(request.seed).child("mixture").child(request.epoch));
}

std::vector<data::Microbatch> AudioDataset::plan_epoch(const EpochRequest& request) const {
  if (!mixture_.resamples() && !options_.augment.changes_speed()) {
    return Dataset::plan_epoch(request);
  }
  const std::vector<int64_t> drawn = draw(request);
  EpochRequest whole = request;
  whole.ids = drawn;
  const RandomKey key = RandomKey(request.seed).child("epochs").child(request.epoch);
  std::vector<data::Microbatch> order = batch_anew(whole, key.child("batches"));
  if (request.shuffled) Random(key).shuffle(std::span(order));
  return order;
}

std::vector<data::Microbatch> AudioDataset::batch_anew(const EpochRequest& rest,
                                                       RandomKey key) const {
  const RandomKey reading_key = rest.reading_key();
  std::vector<int64_t> sizes = sizes_;
  // Sorted together, an utterance's repeats would share a microbatch, so each has a round of its
  // own.
  std::vector<std::vector<int64_t>> rounds;
  std::vector<uint32_t> repeats(sizes.size());
  for (const int64_t id : rest.ids) {
    sizes[id] = size_at_speed(id, augmenter_.speed(augmentation_key(reading_key, id)));
    if (repeats[id] == rounds.size()) rounds.emplace_back();
    rounds[repeats[id]++].push_back(id);
  }
  std::vector<data::Microbatch> microbatches;
  for (const std::vector<int64_t>& round : rounds) {
    std::ranges::move(data::plan_microbatches(round, sizes, rest.limits, key),
                      std::back_inserter(microbatches));
    key = key.child("next round");
  }
  return microbatches;
}

std::optional<std::vector<float>> AudioDataset::read(int64_t id, RandomKey key,
                                                     int64_t frames_needed) const {
  const auto [index, row] = locate(id);
  std::optional<std::vector<float>> samples = corpora_[index].read(row, frames_needed);
  if (!samples) return samples;
  key = augmentation_key(key, id);
  const double speed = augmenter_.speed(key);
  const bool long_enough = input_.frames(audio::length_at_speed(std::ssize(*samples), speed)) >=
                           std::max(frames_needed, input_.fewest_frames);
  augmenter_.apply(*samples, long_enough ? speed : 1, key);
  if (input_.normalize) audio::normalize(*samples);
  return samples;
}

}  // namespace fairtrain::tasks
