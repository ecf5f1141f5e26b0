#include "fairtrain/tasks/transcribed_audio.h"

#include <algorithm>

#include "fairtrain/base/log.h"
#include "fairtrain/data/transcripts.h"
#include "fairtrain/tasks/waveforms.h"

namespace fairtrain::tasks {
namespace {

namespace fs = std::filesystem;
using text::Dictionary;

class TranscribedDataset : public Dataset {
 public:
  TranscribedDataset(data::Manifest manifest, data::Transcripts transcripts,
                     const TranscribedAudioOptions& options, const AudioInput& input, bool training)
      : transcripts_(std::move(transcripts)),
        training_(training),
        corpus_(std::move(manifest), options.corpus, input,
                [this](const std::vector<int64_t>& rows) {
                  std::vector<int64_t> needed = transcripts_.audit(rows);
                  if (!training_) std::ranges::fill(needed, 0);
                  return needed;
                }) {
    const auto uncropped = std::ranges::count_if(ids(), [&](int64_t id) {
      return corpus_.manifest().samples(id) > options.crop_size.value_or(INT64_MAX);
    });
    if (uncropped > 0) {
      log::notice(
          "{} utterances of {} are longer than task.max_sample_size; they stay whole, since "
          "cropping would cut audio from its transcript",
          uncropped, corpus_.manifest().file().string());
    }
  }

  const std::vector<int64_t>& ids() const override { return corpus_.ids(); }
  std::span<const int64_t> sizes() const override { return corpus_.manifest().all_samples(); }

  Batch collate(std::span<const int64_t> ids, RandomKey /*key*/, at::Device device) const override {
    Batch batch;
    std::vector<std::vector<float>> waveforms;
    std::vector<std::vector<int32_t>> targets;
    for (const int64_t id : ids) {
      std::vector<int32_t> target = transcripts_[id];
      std::optional<std::vector<float>> samples =
          corpus_.read(id, training_ ? data::frames_needed(target) : 0);
      if (!samples) continue;
      batch.ids.push_back(id);
      waveforms.push_back(std::move(*samples));
      targets.push_back(std::move(target));
    }
    if (batch.ids.empty()) return batch;
    batch.streams.emplace(kAudio, pad_waveforms(waveforms, device));
    batch.streams.emplace(kTarget, pad_labels(targets, device));
    return batch;
  }

  std::string describe(int64_t id) const override { return corpus_.describe(id); }

  uint64_t fingerprint() const override {
    return corpus_.fingerprint([this](int64_t id) { return transcripts_.hash(id); });
  }

 private:
  data::Transcripts transcripts_;
  /// Validation keeps transcripts that are too long for their audio, so that its error rates count
  /// them.
  bool training_;
  AudioCorpus corpus_;
};

class TranscribedAudio : public Task {
 public:
  explicit TranscribedAudio(TranscribedAudioOptions options) : options_(std::move(options)) {
    if (options_.piece_model && (options_.labels == "ltr" || options_.labels == "spm")) {
      throw UserError(
          {.what = fmt::format("task.tokenizer_bpe_model cuts words, and .{} files hold symbols",
                               options_.labels),
           .fix = "set task.labels=wrd"});
    }
    options_.corpus.require_folder();
    const fs::path file = options_.label_folder / fmt::format("dict.{}.txt", options_.labels);
    if (options_.piece_model) pieces_ = text::PieceModel::read(*options_.piece_model);
    dictionaries_.emplace(kTarget, pieces_ && !fs::exists(file) ? Dictionary(pieces_->pieces())
                                                                : Dictionary::read(file));
  }

  const Dictionaries& dictionaries() const override { return dictionaries_; }

  std::unique_ptr<Dataset> load(const std::string& subset, Purpose purpose,
                                const AudioInput& input) const override {
    data::Manifest manifest = options_.corpus.read_manifest(subset, purpose);
    data::Transcripts transcripts(
        options_.label_folder / fmt::format("{}.{}", subset, options_.labels), manifest,
        dictionary(kTarget), pieces_);
    return std::make_unique<TranscribedDataset>(std::move(manifest), std::move(transcripts),
                                                options_, input, purpose == Purpose::kTraining);
  }

 private:
  TranscribedAudioOptions options_;
  std::optional<text::PieceModel> pieces_;
  Dictionaries dictionaries_;
};

}  // namespace

std::unique_ptr<Task> make_transcribed_audio(TranscribedAudioOptions options) {
  return std::make_unique<TranscribedAudio>(std::move(options));
}

}  // namespace fairtrain::tasks
