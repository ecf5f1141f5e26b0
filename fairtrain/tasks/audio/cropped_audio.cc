#include "fairtrain/tasks/audio/cropped_audio.h"

#include <algorithm>
#include <cmath>

#include "fairtrain/capabilities/unit_predictor.h"
#include "fairtrain/data/frame_labels.h"
#include "fairtrain/tasks/audio/waveforms.h"

namespace fairtrain::tasks {
namespace {

/// Leaves `count` items from `first` on, or as many as there are.
template <class T>
void crop(std::vector<T>& items, int64_t first, int64_t count) {
  items.erase(items.begin(), items.begin() + std::min(first, std::ssize(items)));
  items.resize(std::min(count, std::ssize(items)));
}

class CroppedDataset : public Dataset {
 public:
  CroppedDataset(data::Manifest manifest, std::vector<data::FrameLabels> labels,
                 const CroppedAudioOptions& options, const AudioInput& input)
      : options_(options),
        sample_rate_(input.sample_rate),
        labels_(std::move(labels)),
        corpus_(std::move(manifest), options.corpus, input) {
    const int64_t most = options.crop_size.value_or(INT64_MAX);
    if (options.crop_size && input.frames(most) < input.fewest_frames) {
      throw UserError(
          {.what = fmt::format("task.max_sample_size is {} samples, too few to mask", most),
           .fix = "it counts samples, not seconds or frames; 250000 is usual"});
    }
    for (const int64_t size : corpus_.manifest().all_samples()) {
      sizes_.push_back(std::min(size, most));
    }
    if (!labels_.empty()) audit_labels();
  }

  const std::vector<int64_t>& ids() const override { return corpus_.ids(); }
  WorkUnit unit() const override { return audio_seconds(corpus_.input().sample_rate); }
  std::span<const int64_t> sizes() const override { return sizes_; }
  std::string describe(int64_t id) const override { return corpus_.describe(id); }

  Batch collate(std::span<const int64_t> ids, RandomKey key, at::Device device) const override {
    Batch batch;
    std::vector<std::vector<float>> waveforms;
    std::vector<std::vector<std::vector<int32_t>>> labels(labels_.size());
    for (const int64_t id : ids) {
      std::optional<Utterance> utterance = read(id);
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

  uint64_t fingerprint() const override {
    return corpus_.fingerprint([this](int64_t id) {
      RandomKey digest(sizes_[id]);
      for (const data::FrameLabels& set : labels_) digest = digest.child(set.hash(id));
      return digest.bits();
    });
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

  std::optional<Utterance> read(int64_t id) const {
    std::optional<std::vector<float>> samples = corpus_.read(id);
    if (!samples) return std::nullopt;
    Utterance utterance{.samples = std::move(*samples)};
    const double seconds = utterance.samples.size() / sample_rate_;
    for (size_t set = 0; set < labels_.size(); ++set) {
      const int64_t count = std::ssize(utterance.labels.emplace_back(labels_[set][id]));
      if (labels_[set].fit(count, seconds)) continue;
      corpus_.mention_once(id, fmt::format("skipped, since its {:.2f} s have {} .{} labels",
                                           seconds, count, options_.labels[set]));
      return std::nullopt;
    }
    return utterance;
  }

  /// A line holds hundreds of labels, so a sample of the lines must do. The others are checked as
  /// they are read.
  void audit_labels() const {
    // What is left of audio without its silence is known only once it is decoded.
    const bool decode = options_.corpus.drop_silence;
    const size_t most = decode ? 200 : 10'000;
    const std::vector<int64_t>& known = corpus_.measured_ids();
    std::vector<int64_t> rows;
    std::vector<double> seconds;
    for (size_t i = 0; i < known.size(); i += known.size() / most + 1) {
      int64_t samples = corpus_.manifest().samples(known[i]);
      if (decode) samples = std::ssize(corpus_.read(known[i]).value_or(std::vector<float>()));
      if (samples == 0) continue;
      rows.push_back(known[i]);
      seconds.push_back(samples / sample_rate_);
    }
    for (const data::FrameLabels& set : labels_) set.audit(rows, seconds);
  }

  CroppedAudioOptions options_;
  double sample_rate_;
  std::vector<data::FrameLabels> labels_;
  AudioCorpus corpus_;
  std::vector<int64_t> sizes_;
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
    data::Manifest manifest = options_.corpus.read_manifest(subset, purpose);
    std::vector<data::FrameLabels> labels;
    for (size_t set = 0; set < options_.labels.size(); ++set) {
      labels.emplace_back(options_.label_folder / (subset + "." + options_.labels[set]), manifest,
                          dictionary(unit_stream(set)), options_.label_rate);
    }
    return std::make_unique<CroppedDataset>(std::move(manifest), std::move(labels), options_,
                                            input);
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
