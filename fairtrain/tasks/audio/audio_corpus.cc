#include "fairtrain/tasks/audio/audio_corpus.h"

#include <algorithm>
#include <map>

#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/data/transcripts.h"
#include "fairtrain/tasks/audio/waveforms.h"

namespace fairtrain::tasks {
namespace {

constexpr std::string_view kSkipOption = "task.skip_unreadable_audio=true";

}  // namespace

CorpusOptions CorpusOptions::declare(config::Section& task) {
  using config::at_least;
  return {
      .data = task.paths().required<std::string>("data", "The folder with the manifests."),
      // Incidental, so that a run which a bad file has stopped can resume with this option set.
      .skip_unreadable = task.incidental().option(
          "skip_unreadable_audio", false,
          "Skip and count audio files that cannot be read, at the start or later, and go on."),
      .full_audit_limit = task.option<int64_t>(
          "full_audit_limit", 100'000,
          "Of a manifest with more rows, only a sample is audited at the start.", at_least(1)),
      .shortest_kept = task.optional<int64_t>(
          "min_sample_size", "Skip utterances with fewer samples than this.", at_least(0)),
      .drop_silence = task.option("del_silence", false,
                                  "Cut from each waveform what is 30 dB below its loudest part."),
      .mixture = data::MixtureOptions::declare(task),
      .augment = data::AugmentOptions::declare(task),
  };
}

void CorpusOptions::require_folder() const {
  if (std::filesystem::is_directory(data)) return;
  throw UserError({.what = "task.data is not a folder",
                   .where = data.string(),
                   .fix = "name the folder that holds the .tsv manifests"});
}

data::Manifest CorpusOptions::read_manifest(const std::string& subset,
                                            Task::Purpose purpose) const {
  const bool training = purpose == Task::Purpose::kTraining;
  return data::Manifest::read(data::find_manifest(
      data, subset, training ? "dataset.train_subset" : "dataset.valid_subset"));
}

AudioCorpus::AudioCorpus(data::Manifest manifest, CorpusOptions options, AudioInput input,
                         const FramesNeeded& frames_needed)
    : manifest_(std::move(manifest)), options_(std::move(options)), input_(std::move(input)) {
  input_.drop_silence = options_.drop_silence;
  const data::Audit audit =
      manifest_.audit(input_.sample_rate, {.full_limit = options_.full_audit_limit,
                                           .skip_unreadable = options_.skip_unreadable,
                                           .skip_option = kSkipOption});
  const std::vector<int64_t> needed =
      frames_needed ? frames_needed(audit.checked) : std::vector<int64_t>(audit.checked.size());
  std::map<std::string_view, std::vector<int64_t>> skipped;
  size_t next_checked = 0;
  for (int64_t id = 0; id < manifest_.size(); ++id) {
    const bool checked = next_checked < audit.checked.size() && audit.checked[next_checked] == id;
    std::string_view reason =
        objection(manifest_.samples(id), checked ? needed[next_checked++] : 0);
    if (checked && std::ranges::binary_search(audit.unreadable, id)) reason = "unreadable";
    (reason.empty() ? ids_ : skipped[reason]).push_back(id);
    if (checked && reason.empty()) measured_ids_.push_back(id);
  }

  for (const auto& [reason, rows] : skipped) report_skipped(manifest_, rows, "utterances", reason);
  if (ids_.empty()) {
    throw UserError({.what = fmt::format("all {} utterances were skipped, such as those {}",
                                         manifest_.size(), skipped.begin()->first),
                     .where = manifest_.file().string(),
                     .fix = "check the audio, its labels and the task's size limits"});
  }
}

std::string_view AudioCorpus::objection(int64_t samples, int64_t frames_needed) const {
  if (samples < options_.shortest_kept.value_or(0)) return "shorter than task.min_sample_size";
  if (samples > options_.longest_kept.value_or(samples)) return "longer than task.max_keep_size";
  const int64_t frames = input_.frames(samples);
  if (frames == 0) return "shorter than one frame";
  if (frames < input_.fewest_frames) return "too short to mask";
  if (frames_needed == INT64_MAX) return "with a transcript longer than model.max_target_positions";
  if (frames < frames_needed) return "with a transcript too long for the audio";
  return "";
}

std::string AudioCorpus::describe(int64_t id) const {
  return fmt::format("{} ({})", manifest_.audio_path(id).string(), manifest_.where(id));
}

std::optional<std::vector<float>> AudioCorpus::read(int64_t id, int64_t frames_needed) const {
  std::vector<float> samples;
  try {
    samples = read_waveform(manifest_.audio_path(id), input_);
  } catch (const UserError& error) {
    const Problem& problem = error.problems().front();
    if (!options_.skip_unreadable) {
      throw UserError({.what = problem.what,
                       .where = describe(id),
                       .fix = fmt::format("{}; or set {}", problem.fix, kSkipOption)});
    }
    mention_once(id, "skipped, since " + problem.what);
    return std::nullopt;
  }
  if (const auto reason = objection(std::ssize(samples), frames_needed); !reason.empty()) {
    mention_once(id, fmt::format("skipped, as an utterance {}{}", reason,
                                 options_.drop_silence ? " once its silence is cut" : ""));
    return std::nullopt;
  }
  if (!options_.drop_silence && std::ssize(samples) != manifest_.samples(id)) {
    mention_once(id, fmt::format("it has {} samples rather than {}; the true length is used",
                                 samples.size(), manifest_.samples(id)));
  }
  return samples;
}

uint64_t AudioCorpus::fingerprint(const std::function<uint64_t(int64_t id)>& label_hash) const {
  RandomKey digest(manifest_.names_digest());
  for (const int64_t id : ids_) {
    digest = digest.child(id).child(manifest_.samples(id)).child(label_hash(id));
  }
  return digest.bits();
}

void AudioCorpus::mention_once(int64_t id, const std::string& what) const {
  notices_.mention_once(id, describe(id), what);
}

}  // namespace fairtrain::tasks
