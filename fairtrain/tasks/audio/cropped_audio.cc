#include "fairtrain/tasks/audio/cropped_audio.h"

#include <algorithm>
#include <cmath>

#include "fairtrain/capabilities/unit_predictor.h"
#include "fairtrain/data/frame_labels.h"
#include "fairtrain/tasks/audio/audio_dataset.h"
#include "fairtrain/tasks/audio/waveforms.h"

namespace fairtrain::tasks {
namespace {

/// Leaves `count` items from `first` on, or as many as there are.
template <class T>
void crop(std::vector<T>& items, int64_t first, int64_t count) {
  items.erase(items.begin(), items.begin() + std::min(first, std::ssize(items)));
  items.resize(std::min(count, std::ssize(items)));
}

class CroppedDataset : public AudioDataset {
 public:
  CroppedDataset(const std::string& subset, Task::Purpose purpose,
                 const CroppedAudioOptions& options, const AudioInput& input, const Task& task)
      : AudioDataset(subset, purpose, options.corpus, input, options.crop_size),
        options_(options),
        sample_rate_(input.sample_rate) {
    if (options.crop_size && input.frames(*options.crop_size) < input.fewest_frames) {
      throw UserError({.what = fmt::format("task.max_sample_size is {} samples, too few to mask",
                                           *options.crop_size),
                       .fix = "it counts samples, not seconds or frames; 250000 is usual"});
    }
    for (const std::string& name : names()) {
      data::Manifest manifest = options.corpus.read_manifest(name, purpose);
      std::vector<data::FrameLabels>& sets = labels_.emplace_back();
      for (size_t set = 0; set < options.labels.size(); ++set) {
        sets.emplace_back(options.label_folder / (name + "." + options.labels[set]), manifest,
                          task.dictionary(unit_stream(set)), options.label_rate);
      }
      const AudioCorpus& added = add_corpus(std::move(manifest));
      if (!sets.empty()) audit_labels(added, sets);
    }
  }

  Batch collate(std::span<const int64_t> ids, RandomKey key, at::Device device) const override {
    Batch batch;
    std::vector<std::vector<float>> waveforms;
    std::vector<std::vector<std::vector<int32_t>>> labels(options_.labels.size());
    for (const int64_t id : ids) {
      std::optional<Utterance> utterance = read_labelled(id, key);
      if (!utterance) continue;
      batch.ids.push_back(id);
      waveforms.push_back(std::move(utterance->samples));
      for (size_t set = 0; set < labels.size(); ++set) {
        labels[set].push_back(std::move(utterance->labels[set]));
      }
    }
    if (batch.ids.empty()) return batch;

    int64_t most = options_.crop_size.value_or(INT64_MAX);
    for (const std::vector<float>& samples : waveforms) {
      if (!options_.pad) most = std::min(most, std::ssize(samples));
    }
    for (size_t row = 0; row < waveforms.size(); ++row) {
      const int64_t spare = std::max<int64_t>(std::ssize(waveforms[row]) - most, 0);
      const int64_t first =
          options_.random_crop ? Random(key.child(batch.ids[row])).below(spare + 1) : 0;
      if (spare > 0) crop(waveforms[row], first, most);
      if (spare == 0 && options_.pad) continue;
      for (auto& set : labels) crop(set[row], labels_in(first), labels_in(most));
    }
    batch.streams.emplace(kAudio, pad_waveforms(waveforms, device));
    for (size_t set = 0; set < labels.size(); ++set) {
      if (!options_.pad) cut_to_shortest(labels[set]);
      batch.streams.emplace(unit_stream(set), pad_labels(labels[set], device));
    }
    return batch;
  }

 private:
  struct Utterance {
    std::vector<float> samples;
    std::vector<std::vector<int32_t>> labels;
  };

  int64_t labels_in(int64_t samples) const {
    return std::llrint(samples * options_.label_rate / sample_rate_);
  }

  static void cut_to_shortest(std::vector<std::vector<int32_t>>& rows) {
    const size_t shortest = std::ranges::min(rows, {}, &std::vector<int32_t>::size).size();
    for (std::vector<int32_t>& row : rows) row.resize(shortest);
  }

  uint64_t label_hash(Place place) const override {
    RandomKey digest(std::min(corpus(place.corpus).manifest().samples(place.row),
                              options_.crop_size.value_or(INT64_MAX)));
    for (const data::FrameLabels& set : labels_[place.corpus]) {
      digest = digest.child(set.hash(place.row));
    }
    return digest.bits();
  }

  std::optional<Utterance> read_labelled(int64_t id, RandomKey key) const {
    std::optional<std::vector<float>> samples = read(id, key);
    if (!samples) return std::nullopt;
    Utterance utterance{.samples = std::move(*samples)};
    const double seconds = utterance.samples.size() / sample_rate_;
    const auto [index, row] = locate(id);
    for (size_t set = 0; set < labels_[index].size(); ++set) {
      const int64_t count = std::ssize(utterance.labels.emplace_back(labels_[index][set][row]));
      if (labels_[index][set].fit(count, seconds)) continue;
      corpus(index).mention_once(row, fmt::format("skipped, since its {:.2f} s have {} .{} labels",
                                                  seconds, count, options_.labels[set]));
      return std::nullopt;
    }
    return utterance;
  }

  /// A line holds hundreds of labels, so a sample of the lines must do. The others are checked as
  /// they are read.
  void audit_labels(const AudioCorpus& audio, std::span<const data::FrameLabels> sets) const {
    // What is left of audio without its silence is known only once it is decoded.
    const bool decode = options_.corpus.drop_silence;
    const size_t most = decode ? 200 : 10'000;
    const std::vector<int64_t>& known = audio.measured_ids();
    std::vector<int64_t> rows;
    std::vector<double> seconds;
    for (size_t i = 0; i < known.size(); i += known.size() / most + 1) {
      int64_t samples = audio.manifest().samples(known[i]);
      if (decode) samples = std::ssize(audio.read(known[i]).value_or(std::vector<float>()));
      if (samples == 0) continue;
      rows.push_back(known[i]);
      seconds.push_back(samples / sample_rate_);
    }
    for (const data::FrameLabels& set : sets) set.audit(rows, seconds);
  }

  CroppedAudioOptions options_;
  double sample_rate_;
  std::vector<std::vector<data::FrameLabels>> labels_;  ///< By corpus, then by set.
};

class CroppedAudio : public AudioTask {
 public:
  explicit CroppedAudio(CroppedAudioOptions options) : options_(std::move(options)) {
    options_.corpus.require_folder();
    for (size_t set = 0; set < options_.labels.size(); ++set) {
      const std::string name = fmt::format("dict.{}.txt", options_.labels[set]);
      dictionaries_.emplace(unit_stream(set), text::Dictionary::read(options_.label_folder / name));
    }
  }

  const Dictionaries& dictionaries() const override { return dictionaries_; }

  std::unique_ptr<Dataset> load_audio(const std::string& subset, Purpose purpose,
                                      const AudioInput& input) const override {
    return std::make_unique<CroppedDataset>(subset, purpose, options_, input, *this);
  }

 private:
  CroppedAudioOptions options_;
  Dictionaries dictionaries_;
};

}  // namespace

std::unique_ptr<Task> make_cropped_audio(CroppedAudioOptions options) {
  return std::make_unique<CroppedAudio>(std::move(options));
}

}  // namespace fairtrain::tasks
