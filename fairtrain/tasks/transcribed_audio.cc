#include "fairtrain/tasks/transcribed_audio.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/core/upload.h"
#include "fairtrain/data/manifest.h"
#include "fairtrain/data/transcripts.h"
#include "fairtrain/tasks/waveforms.h"

namespace fairtrain::tasks {
namespace {

namespace fs = std::filesystem;
using text::Dictionary;

constexpr std::string_view kSkipOption = "task.skip_unreadable_audio=true";
constexpr size_t kMostListed = 100;

/// Decides which utterances a subset can use.
struct Selector {
  TranscribedAudioOptions options;
  AudioInput input;
  bool training;

  /// Why an utterance cannot be used, or nothing.
  std::string_view objection(int64_t samples, int64_t frames_needed) const {
    if (samples < options.shortest_kept.value_or(0)) return "shorter than task.min_sample_size";
    if (samples > options.longest_kept.value_or(samples)) return "longer than task.max_keep_size";
    const int64_t frames = input.frames(samples);
    if (frames == 0) return "shorter than one frame";
    // Validation keeps these, so that its error rates count them.
    if (training && frames < frames_needed) return "with a transcript too long for the audio";
    return "";
  }
};

class TranscribedDataset : public Dataset {
 public:
  TranscribedDataset(data::Manifest manifest, data::Transcripts transcripts, Selector selector)
      : manifest_(std::move(manifest)),
        transcripts_(std::move(transcripts)),
        selector_(std::move(selector)) {
    const TranscribedAudioOptions& options = selector_.options;
    select(manifest_.audit(selector_.input.sample_rate, {.full_limit = options.full_audit_limit,
                                                         .skip_unreadable = options.skip_unreadable,
                                                         .skip_option = kSkipOption}));
  }

  const std::vector<int64_t>& ids() const override { return ids_; }
  std::span<const int64_t> sizes() const override { return manifest_.all_samples(); }

  Batch collate(std::span<const int64_t> ids, at::Device device) const override {
    Batch batch;
    std::vector<std::vector<float>> waveforms;
    std::vector<std::vector<int32_t>> targets;
    for (const int64_t id : ids) {
      std::vector<int32_t> target = transcripts_[id];
      std::optional<std::vector<float>> samples = read(id, data::frames_needed(target));
      if (!samples) continue;
      batch.ids.push_back(id);
      waveforms.push_back(std::move(*samples));
      targets.push_back(std::move(target));
    }
    if (batch.ids.empty()) return batch;
    batch.streams.emplace(kAudio, pad_waveforms(waveforms, device));
    batch.streams.emplace(kTarget, pad_targets(targets, device));
    return batch;
  }

  std::string describe(int64_t id) const override {
    return fmt::format("{} ({})", manifest_.audio_path(id).string(), manifest_.where(id));
  }

  uint64_t fingerprint() const override {
    RandomKey digest(manifest_.names_digest());
    for (const int64_t id : ids_) {
      digest = digest.child(id).child(manifest_.samples(id)).child(transcripts_.hash(id));
    }
    return digest.bits();
  }

 private:
  void select(const data::Audit& audit) {
    const std::vector<int64_t> frames_needed = transcripts_.audit(audit.checked);
    std::map<std::string_view, std::vector<int64_t>> skipped;
    int64_t uncropped = 0;
    size_t next_checked = 0;
    for (int64_t id = 0; id < manifest_.size(); ++id) {
      const bool checked = next_checked < audit.checked.size() && audit.checked[next_checked] == id;
      const int64_t samples = manifest_.samples(id);
      std::string_view reason =
          selector_.objection(samples, checked ? frames_needed[next_checked++] : 0);
      if (checked && std::ranges::binary_search(audit.unreadable, id)) reason = "unreadable";
      (reason.empty() ? ids_ : skipped[reason]).push_back(id);
      if (reason.empty() && samples > selector_.options.crop_size.value_or(samples)) ++uncropped;
    }

    for (const auto& [reason, rows] : skipped) report_skipped(reason, rows);
    if (uncropped > 0) {
      log::notice(
          "{} utterances of {} are longer than task.max_sample_size; they stay whole, since "
          "cropping would cut audio from its transcript",
          uncropped, manifest_.file().string());
    }
    if (ids_.empty()) {
      throw UserError({.what = fmt::format("all {} utterances were skipped, such as those {}",
                                           manifest_.size(), skipped.begin()->first),
                       .where = manifest_.file().string(),
                       .fix = "check the audio, the transcripts and the task's size limits"});
    }
  }

  void report_skipped(std::string_view reason, std::span<const int64_t> rows) const {
    constexpr size_t kListed = 10;
    std::vector<std::string> places;
    for (const int64_t row : rows.first(std::min(kListed, rows.size()))) {
      places.push_back(manifest_.where(row));
    }
    log::notice("skipped {} of {} utterances, {}: {}{}", rows.size(), manifest_.size(), reason,
                fmt::join(places, ", "), rows.size() > kListed ? ", ..." : "");
  }

  /// An utterance's audio at its true length, or nothing if it must be skipped after all.
  std::optional<std::vector<float>> read(int64_t id, int64_t frames_needed) const {
    const fs::path file = manifest_.audio_path(id);
    std::vector<float> samples;
    try {
      samples = read_waveform(file, selector_.input);
    } catch (const UserError& error) {
      const Problem& problem = error.problems().front();
      if (!selector_.options.skip_unreadable) {
        throw UserError({.what = problem.what,
                         .where = describe(id),
                         .fix = fmt::format("{}; or set {}", problem.fix, kSkipOption)});
      }
      mention_once(id, "skipped, since " + problem.what);
      return std::nullopt;
    }
    if (const auto reason = selector_.objection(std::ssize(samples), frames_needed);
        !reason.empty()) {
      mention_once(id, fmt::format("skipped, as an utterance {}", reason));
      return std::nullopt;
    }
    if (std::ssize(samples) != manifest_.samples(id)) {
      mention_once(id, fmt::format("it has {} samples rather than {}; the true length is used",
                                   samples.size(), manifest_.samples(id)));
    }
    return samples;
  }

  void mention_once(int64_t id, const std::string& what) const {
    const std::scoped_lock lock(mutex_);
    if (mentioned_.size() == kMostListed || !mentioned_.insert(id).second) return;
    log::notice("{}: {}{}", describe(id), what,
                mentioned_.size() == kMostListed
                    ? ". No more are named here; fairtrain-prepare --check lists them all"
                    : "");
  }

  static Padded pad_targets(std::span<const std::vector<int32_t>> transcripts, at::Device device) {
    Padded targets;
    for (const auto& transcript : transcripts) targets.lengths.push_back(std::ssize(transcript));
    const int64_t longest = std::max<int64_t>(1, std::ranges::max(targets.lengths));
    targets.values = staging_tensor({std::ssize(transcripts), longest}, at::kLong, device);
    auto* row = targets.values.data_ptr<int64_t>();
    for (const auto& transcript : transcripts) {
      std::fill(std::ranges::copy(transcript, row).out, row + longest, Dictionary::kPad);
      row += longest;
    }
    return targets;
  }

  data::Manifest manifest_;
  data::Transcripts transcripts_;
  Selector selector_;
  std::vector<int64_t> ids_;
  mutable std::mutex mutex_;
  mutable std::set<int64_t> mentioned_;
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
    if (!fs::is_directory(options_.data)) {
      throw UserError({.what = "task.data is not a folder",
                       .where = options_.data.string(),
                       .fix = "name the folder that holds the .tsv manifests"});
    }
    const fs::path file = options_.label_folder / fmt::format("dict.{}.txt", options_.labels);
    if (options_.piece_model) pieces_ = text::PieceModel::read(*options_.piece_model);
    dictionaries_.emplace(kTarget, pieces_ && !fs::exists(file) ? Dictionary(pieces_->pieces())
                                                                : Dictionary::read(file));
  }

  const Dictionaries& dictionaries() const override { return dictionaries_; }

  std::unique_ptr<Dataset> load(const std::string& subset, Purpose purpose,
                                const AudioInput& input) const override {
    const bool training = purpose == Purpose::kTraining;
    data::Manifest manifest = data::Manifest::read(data::find_manifest(
        options_.data, subset, training ? "dataset.train_subset" : "dataset.valid_subset"));
    data::Transcripts transcripts(
        options_.label_folder / fmt::format("{}.{}", subset, options_.labels), manifest,
        dictionary(kTarget), pieces_);
    return std::make_unique<TranscribedDataset>(std::move(manifest), std::move(transcripts),
                                                Selector{options_, input, training});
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
