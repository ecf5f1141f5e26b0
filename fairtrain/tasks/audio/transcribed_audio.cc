#include "fairtrain/tasks/audio/transcribed_audio.h"

#include <algorithm>

#include "fairtrain/base/log.h"
#include "fairtrain/capabilities/frame_classifier.h"
#include "fairtrain/data/transcripts.h"
#include "fairtrain/tasks/audio/audio_dataset.h"
#include "fairtrain/tasks/audio/waveforms.h"

namespace fairtrain::tasks {
namespace {

namespace fs = std::filesystem;
using text::Dictionary;

/// Each stream of transcripts, and what the names of its files begin with.
constexpr auto kStreams = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{kTarget, ""}, {kSecondTarget, "add_"}});

class TranscribedDataset : public AudioDataset {
 public:
  /// Opens a corpus's transcripts, in the order of kStreams.
  using OpenLabels =
      std::function<std::vector<data::Transcripts>(const std::string& name, const data::Manifest&)>;

  TranscribedDataset(const std::string& subset, Task::Purpose purpose,
                     const TranscribedAudioOptions& options, const AudioInput& input,
                     const OpenLabels& open_labels)
      : AudioDataset(subset, purpose, options.corpus, input),
        training_(purpose == Task::Purpose::kTraining),
        longest_target_(input.longest_target) {
    for (const std::string& name : names()) {
      data::Manifest manifest = options.corpus.read_manifest(name, purpose);
      transcripts_.push_back(open_labels(name, manifest));
      const AudioCorpus& added =
          add_corpus(std::move(manifest), std::bind_front(&TranscribedDataset::audit_latest, this));
      if (options.crop_size) notice_uncropped(added, *options.crop_size);
    }
  }

  Batch collate(std::span<const int64_t> ids, RandomKey key, at::Device device) const override {
    Batch batch;
    std::vector<std::vector<float>> waveforms;
    std::vector<std::vector<std::vector<int32_t>>> targets(transcripts_.front().size());
    for (const int64_t id : ids) {
      const auto [index, row] = locate(id);
      int64_t needed = 0;
      for (size_t i = 0; i < targets.size(); ++i) {
        std::vector<int32_t>& target = targets[i].emplace_back(transcripts_[index][i][row]);
        needed = std::max(needed, frames_needed(target));
        if (longest_target_) target.push_back(Dictionary::kEnd);
      }
      if (auto samples = read(id, key, needed)) {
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

 private:
  static void notice_uncropped(const AudioCorpus& audio, int64_t crop_size) {
    const auto uncropped = std::ranges::count_if(
        audio.ids(), [&](int64_t row) { return audio.manifest().samples(row) > crop_size; });
    if (uncropped == 0) return;
    log::notice(
        "{} utterances of {} are longer than task.max_sample_size; they stay whole, since "
        "cropping would cut audio from its transcript",
        uncropped, audio.manifest().file().string());
  }

  uint64_t label_hash(Place place) const override {
    uint64_t hashes = 0;
    for (const data::Transcripts& stream : transcripts_[place.corpus]) {
      hashes = hashes << 32U | stream.hash(place.row);
    }
    return hashes;
  }

  /// Audits rows of the transcripts that were opened last. Returns the frames that each needs.
  std::vector<int64_t> audit_latest(const std::vector<int64_t>& rows) const {
    std::vector<int64_t> most(rows.size());
    for (const data::Transcripts& stream : transcripts_.back()) {
      auto next = most.begin();
      stream.audit(rows, [&](std::span<const int32_t> target) {
        *next = std::max(*next, frames_needed(target));
        ++next;
      });
    }
    return most;
  }

  /// A decoder needs no frame for each symbol, but no audio suits a target that it cannot hold.
  int64_t frames_needed(std::span<const int32_t> target) const {
    if (longest_target_) return std::ssize(target) < *longest_target_ ? 0 : INT64_MAX;
    return training_ ? data::frames_needed(target) : 0;
  }

  std::vector<std::vector<data::Transcripts>> transcripts_;  ///< By corpus, then by stream.
  /// Validation keeps transcripts that are too long for their audio, so that its error rates count
  /// them.
  bool training_;
  std::optional<int64_t> longest_target_;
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
    return std::make_unique<TranscribedDataset>(
        subset, purpose, options_, input, std::bind_front(&TranscribedAudio::open_labels, this));
  }

 private:
  std::vector<data::Transcripts> open_labels(const std::string& name,
                                             const data::Manifest& manifest) const {
    std::vector<data::Transcripts> transcripts;
    for (const auto& [stream, prefix] : streams()) {
      fs::path file = options_.label_folder / fmt::format("{}.{}", name, options_.labels);
      file.replace_filename(fmt::format("{}{}", prefix, file.filename().string()));
      transcripts.emplace_back(file, manifest, dictionary(stream), pieces_);
    }
    return transcripts;
  }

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
