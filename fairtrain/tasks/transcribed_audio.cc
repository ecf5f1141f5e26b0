#include "fairtrain/tasks/transcribed_audio.h"

#include <algorithm>
#include <map>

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

class TranscribedDataset : public Dataset {
 public:
  TranscribedDataset(data::Manifest manifest, data::Transcripts transcripts, AudioInput input,
                     std::vector<int64_t> ids)
      : manifest_(std::move(manifest)),
        transcripts_(std::move(transcripts)),
        input_(std::move(input)),
        ids_(std::move(ids)) {}

  const std::vector<int64_t>& ids() const override { return ids_; }
  std::span<const int64_t> sizes() const override { return manifest_.all_samples(); }

  Batch collate(std::span<const int64_t> ids, at::Device device) const override {
    std::vector<std::vector<float>> waveforms;
    for (const int64_t id : ids) waveforms.push_back(read(id));
    Batch batch{.ids = {ids.begin(), ids.end()}};
    batch.streams.emplace(kAudio, pad_waveforms(waveforms, device));
    batch.streams.emplace(kTarget, pad_targets(ids, device));
    return batch;
  }

  std::string describe(int64_t id) const override {
    return fmt::format("{} ({})", manifest_.audio_path(id).string(), manifest_.where(id));
  }

  uint64_t fingerprint() const override {
    RandomKey digest(manifest_.size());
    for (const int64_t id : ids_) {
      digest = digest.child(id).child(manifest_.samples(id));
      digest = digest.child(manifest_.audio_path(id).filename().native());
      for (const int32_t symbol : transcripts_[id]) digest = digest.child(symbol);
    }
    return digest.bits();
  }

 private:
  std::vector<float> read(int64_t id) const {
    std::vector<float> samples;
    try {
      samples = read_waveform(manifest_.audio_path(id), input_);
    } catch (const UserError& error) {
      Problem problem = error.problems().front();
      problem.where = describe(id);
      throw UserError(std::move(problem));
    }
    if (std::ssize(samples) != manifest_.samples(id)) {
      throw UserError({.what = fmt::format("the audio has {} samples, but had {} at the start",
                                           samples.size(), manifest_.samples(id)),
                       .where = describe(id),
                       .fix = "leave the data alone during a run; the same command resumes it"});
    }
    return samples;
  }

  Padded pad_targets(std::span<const int64_t> ids, at::Device device) const {
    Padded targets;
    for (const int64_t id : ids) targets.lengths.push_back(std::ssize(transcripts_[id]));
    const int64_t longest = std::max<int64_t>(1, std::ranges::max(targets.lengths));
    targets.values = staging_tensor({std::ssize(ids), longest}, at::kLong, device);
    auto* row = targets.values.data_ptr<int64_t>();
    for (const int64_t id : ids) {
      std::fill(std::ranges::copy(transcripts_[id], row).out, row + longest, Dictionary::kPad);
      row += longest;
    }
    return targets;
  }

  data::Manifest manifest_;
  data::Transcripts transcripts_;
  AudioInput input_;
  std::vector<int64_t> ids_;
};

class TranscribedAudio : public Task {
 public:
  explicit TranscribedAudio(TranscribedAudioOptions options) : options_(std::move(options)) {
    if (!fs::is_directory(options_.data)) {
      throw UserError({.what = "task.data is not a folder",
                       .where = options_.data.string(),
                       .fix = "name the folder that holds the .tsv manifests"});
    }
    const fs::path file = options_.label_folder / fmt::format("dict.{}.txt", options_.labels);
    dictionaries_.emplace(kTarget, Dictionary::read(file));
  }

  const Dictionaries& dictionaries() const override { return dictionaries_; }

  std::unique_ptr<Dataset> load(const std::string& subset, Purpose purpose,
                                const AudioInput& input) const override {
    const bool training = purpose == Purpose::kTraining;
    data::Manifest manifest = data::Manifest::read(data::find_manifest(
        options_.data, subset, training ? "dataset.train_subset" : "dataset.valid_subset"));
    data::Transcripts transcripts(
        options_.label_folder / fmt::format("{}.{}", subset, options_.labels), manifest,
        dictionary(kTarget));
    manifest.audit(input.sample_rate);
    std::vector<int64_t> ids = select(manifest, transcripts, training, input);
    return std::make_unique<TranscribedDataset>(std::move(manifest), std::move(transcripts), input,
                                                std::move(ids));
  }

 private:
  /// Why an utterance cannot be used, or nothing.
  std::string_view objection(int64_t samples, std::span<const int32_t> transcript, bool training,
                             const AudioInput& input) const {
    if (samples < options_.shortest_kept.value_or(0)) return "shorter than task.min_sample_size";
    if (samples > options_.longest_kept.value_or(samples)) return "longer than task.max_keep_size";
    const int64_t frames = input.frames(samples);
    if (frames == 0) return "shorter than one frame";
    // Validation keeps these, so that its error rates count them.
    if (training && frames < data::frames_needed(transcript)) {
      return "with a transcript too long for the audio";
    }
    return "";
  }

  std::vector<int64_t> select(const data::Manifest& manifest, const data::Transcripts& transcripts,
                              bool training, const AudioInput& input) const {
    std::vector<int64_t> ids;
    std::map<std::string_view, std::vector<int64_t>> skipped;
    int64_t uncropped = 0;
    for (int64_t id = 0; id < manifest.size(); ++id) {
      const int64_t samples = manifest.samples(id);
      const std::string_view reason = objection(samples, transcripts[id], training, input);
      (reason.empty() ? ids : skipped[reason]).push_back(id);
      if (reason.empty() && samples > options_.crop_size.value_or(samples)) ++uncropped;
    }

    constexpr size_t kListed = 10;
    for (const auto& [reason, rows] : skipped) {
      std::vector<std::string> places;
      for (size_t i = 0; i < std::min(kListed, rows.size()); ++i) {
        places.push_back(manifest.where(rows[i]));
      }
      log::notice("skipped {} of {} utterances, {}: {}{}", rows.size(), manifest.size(), reason,
                  fmt::join(places, ", "), rows.size() > kListed ? ", ..." : "");
    }
    if (uncropped > 0) {
      log::notice(
          "{} utterances of {} are longer than task.max_sample_size; they stay whole, since "
          "cropping would cut audio from its transcript",
          uncropped, manifest.file().string());
    }
    if (ids.empty()) {
      throw UserError({.what = fmt::format("all {} utterances were skipped, such as those {}",
                                           manifest.size(), skipped.begin()->first),
                       .where = manifest.file().string(),
                       .fix = "check the audio, the transcripts and the task's size limits"});
    }
    return ids;
  }

  TranscribedAudioOptions options_;
  Dictionaries dictionaries_;
};

}  // namespace

std::unique_ptr<Task> make_transcribed_audio(TranscribedAudioOptions options) {
  return std::make_unique<TranscribedAudio>(std::move(options));
}

}  // namespace fairtrain::tasks
