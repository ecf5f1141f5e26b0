#include "fairtrain/tasks/audio/transcribed_audio.h"

#include <algorithm>

#include "fairtrain/base/log.h"
#include "fairtrain/capabilities/frame_classifier.h"
#include "fairtrain/data/transcripts.h"
#include "fairtrain/tasks/audio/waveforms.h"

namespace fairtrain::tasks {
namespace {

namespace fs = std::filesystem;
using text::Dictionary;

/// Each stream of transcripts, and what the names of its files begin with.
constexpr auto kStreams = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{kTarget, ""}, {kSecondTarget, "add_"}});

class TranscribedDataset : public Dataset {
 public:
  /// `transcripts` are in the order of kStreams.
  TranscribedDataset(data::Manifest manifest, std::vector<data::Transcripts> transcripts,
                     const TranscribedAudioOptions& options, const AudioInput& input, bool training)
      : transcripts_(std::move(transcripts)),
        training_(training),
        corpus_(std::move(manifest), options.corpus, input,
                std::bind_front(&TranscribedDataset::audit, this)) {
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
  WorkUnit unit() const override { return audio_seconds(corpus_.input().sample_rate); }
  std::span<const int64_t> sizes() const override { return corpus_.manifest().all_samples(); }

  Batch collate(std::span<const int64_t> ids, RandomKey /*key*/, at::Device device) const override {
    Batch batch;
    std::vector<std::vector<float>> waveforms;
    std::vector<std::vector<std::vector<int32_t>>> targets(transcripts_.size());
    for (const int64_t id : ids) {
      int64_t needed = 0;
      for (size_t i = 0; i < targets.size(); ++i) {
        needed =
            std::max(needed, data::frames_needed(targets[i].emplace_back(transcripts_[i][id])));
      }
      if (auto samples = corpus_.read(id, training_ ? needed : 0)) {
        batch.ids.push_back(id);
        waveforms.push_back(std::move(*samples));
      }
      for (auto& rows : targets) rows.resize(batch.ids.size());
    }
    if (batch.ids.empty()) return batch;
    batch.streams.emplace(kAudio, pad_waveforms(waveforms, device));
    for (size_t i = 0; i < targets.size(); ++i) {
      batch.streams.emplace(kStreams.at(i).first, pad_labels(targets[i], device));
    }
    return batch;
  }

  std::string describe(int64_t id) const override { return corpus_.describe(id); }

  uint64_t fingerprint() const override {
    return corpus_.fingerprint([this](int64_t id) {
      uint64_t hashes = 0;
      for (const data::Transcripts& stream : transcripts_) hashes = hashes << 32U | stream.hash(id);
      return hashes;
    });
  }

 private:
  /// Returns the frames that each row needs.
  std::vector<int64_t> audit(const std::vector<int64_t>& rows) const {
    std::vector<int64_t> most(rows.size());
    for (const data::Transcripts& stream : transcripts_) {
      const std::vector<int64_t> needed = stream.audit(rows);
      if (training_) std::ranges::transform(most, needed, most.begin(), std::ranges::max);
    }
    return most;
  }

  std::vector<data::Transcripts> transcripts_;
  /// Validation keeps transcripts that are too long for their audio, so that its error rates count
  /// them.
  bool training_;
  AudioCorpus corpus_;
};

class TranscribedAudio : public AudioTask {
 public:
  explicit TranscribedAudio(TranscribedAudioOptions options) : options_(std::move(options)) {
    if (options_.piece_model && (options_.labels == "ltr" || options_.labels == "spm")) {
      throw UserError(
          {.what = fmt::format("task.tokenizer_bpe_model cuts words, and .{} files hold symbols",
                               options_.labels),
           .fix = "set task.labels=wrd"});
    }
    options_.corpus.require_folder();
    if (options_.piece_model) pieces_ = text::PieceModel::read(*options_.piece_model);
    for (const auto& [stream, prefix] : streams()) {
      const fs::path file =
          options_.label_folder / fmt::format("{}dict.{}.txt", prefix, options_.labels);
      dictionaries_.emplace(stream, pieces_ && !fs::exists(file) ? Dictionary(pieces_->pieces())
                                                                 : Dictionary::read(file));
    }
  }

  const Dictionaries& dictionaries() const override { return dictionaries_; }

  std::unique_ptr<Dataset> load_audio(const std::string& subset, Purpose purpose,
                                      const AudioInput& input) const override {
    data::Manifest manifest = options_.corpus.read_manifest(subset, purpose);
    std::vector<data::Transcripts> transcripts;
    for (const auto& [stream, prefix] : streams()) {
      fs::path file = options_.label_folder / fmt::format("{}.{}", subset, options_.labels);
      file.replace_filename(fmt::format("{}{}", prefix, file.filename().string()));
      transcripts.emplace_back(file, manifest, dictionary(stream), pieces_);
    }
    return std::make_unique<TranscribedDataset>(std::move(manifest), std::move(transcripts),
                                                options_, input, purpose == Purpose::kTraining);
  }

 private:
  std::span<const decltype(kStreams)::value_type> streams() const {
    return std::span(kStreams).first(options_.two_alphabets ? 2 : 1);
  }

  TranscribedAudioOptions options_;
  std::optional<text::PieceModel> pieces_;
  Dictionaries dictionaries_;
};

}  // namespace

std::unique_ptr<Task> make_transcribed_audio(TranscribedAudioOptions options) {
  return std::make_unique<TranscribedAudio>(std::move(options));
}

}  // namespace fairtrain::tasks
