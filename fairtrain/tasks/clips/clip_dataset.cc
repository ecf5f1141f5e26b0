#include "fairtrain/tasks/clips/clip_dataset.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/data/clips/clip_audit.h"
#include "fairtrain/data/frame_labels.h"
#include "fairtrain/data/parallel.h"
#include "fairtrain/report/progress_bar.h"
#include "fairtrain/tasks/audio/waveforms.h"
#include "fairtrain/tasks/clips/clip_batch.h"

namespace fairtrain::tasks {
namespace {

constexpr std::string_view kSkipBadClips = "task.skip_bad_clips=true";

data::Manifest read_clip_manifest(const ClipDataset::Settings& settings) {
  data::Manifest manifest = data::Manifest::read(
      data::find_manifest(settings.options.data, settings.subset, settings.subset_option));
  data::require_clips(manifest);
  return manifest;
}

/// Without sound there is nothing to mix noise into.
data::NoiseOptions noise_for(const ClipDataset::Settings& settings) {
  return settings.format.modalities.audio ? settings.options.noise : data::NoiseOptions();
}

}  // namespace

ClipDataset::ClipDataset(Settings settings)
    : settings_(std::move(settings)),
      manifest_(read_clip_manifest(settings_)),
      noise_(noise_for(settings_), settings_.subset),
      ids_(manifest_.size()) {
  const ClipOptions& options = settings_.options;
  std::vector<std::filesystem::path> files;
  for (size_t set = 0; set < options.labels.size(); ++set) {
    labels_.emplace_back(
        files.emplace_back(options.label_folder / (settings_.subset + "." + options.labels[set])),
        manifest_, settings_.dictionaries.at(options.stream_of(set)), settings_.pieces,
        text::LetterCase::kLower);
  }
  std::iota(ids_.begin(), ids_.end(), 0);
  const std::span<const int64_t> stated = manifest_.all_frames();
  skip("shorter than task.min_sample_size",
       [&](int64_t id) { return stated[id] < options.shortest_kept.value_or(0); });
  skip("longer than task.max_sample_size",
       [&](int64_t id) { return stated[id] > options.longest_kept.value_or(INT64_MAX); });
  data::ClipAudit audit = data::audit_clips(manifest_, ids_, settings_.format,
                                            {options.full_audit_limit, options.skips_bad_clips,
                                             settings_.only_scored ? "" : kSkipBadClips});
  frames_ = sizes_ = std::move(audit.frames);
  skip("unusable", [&](int64_t id) {
    return frames_[id] == 0 || std::ranges::binary_search(audit.unusable, id);
  });
  if (!options.has_transcripts()) {
    audit_frame_labels(files);
  } else if (!settings_.only_scored) {
    audit_transcripts();
  }

  const int64_t most = options.crop_frames.value_or(INT64_MAX);
  if (options.has_transcripts() &&
      (!options.pad || std::ranges::any_of(ids_, [&](int64_t id) { return frames_[id] > most; }))) {
    log::notice(
        "clips of '{}' are cropped and their transcripts are not; set task.pad_audio=true, and "
        "leave task.max_trim_sample_size unset",
        settings_.subset);
  }
  if (options.augments_images && settings_.for_training && settings_.subset != "train") {
    log::notice("task.image_aug applies only to a subset named 'train', and not to '{}'",
                settings_.subset);
  }
  for (int64_t& size : sizes_) size = options.pad ? size : std::min(size, most);
}

void ClipDataset::skip(std::string_view reason, const std::function<bool(int64_t)>& unwanted) {
  const auto skipped = std::ranges::stable_partition(ids_, std::not_fn(unwanted));
  if (skipped.empty()) return;
  report_skipped(manifest_, skipped, "clips", reason);
  ids_.erase(skipped.begin(), skipped.end());
  if (!ids_.empty()) return;
  throw UserError(
      {fmt::format("all {} clips were skipped, the last of them for being {}", manifest_.size(),
                   reason),
       manifest_.file().string(),
       "check the clips, their labels and the task's size limits, which count video frames"});
}

void ClipDataset::audit_transcripts() {
  const bool for_decoder = settings_.options.for_decoder;
  target_sizes_.resize(manifest_.size());
  std::vector<int64_t> needed(manifest_.size());
  auto next = ids_.begin();
  labels_.front().audit(ids_, [&](std::span<const int32_t> target) {
    target_sizes_[*next] = static_cast<int32_t>(target.size()) + (for_decoder ? 1 : 0);
    needed[*next++] = data::frames_needed(target);
  });
  if (for_decoder) {
    skip("too long in text for model.max_target_positions", [&](int64_t id) {
      return target_sizes_[id] > settings_.longest_target.value_or(INT64_MAX);
    });
  } else if (settings_.for_training) {
    const double rows_per_frame = settings_.format.rows_per_second() / settings_.format.frame_rate;
    skip("too short for their transcripts",
         [&](int64_t id) { return needed[id] > frames_[id] * rows_per_frame; });
  }
}

bool ClipDataset::labels_fit(int64_t labels, int64_t frames) const {
  return labels > 0 && std::abs(labels / settings_.options.label_rate -
                                frames / settings_.format.frame_rate) < 0.1;
}

void ClipDataset::audit_frame_labels(const std::vector<std::filesystem::path>& files) {
  for (size_t set = 0; set < labels_.size(); ++set) {
    std::vector<int64_t> counts(manifest_.size());
    data::visit_in_parallel(
        std::ssize(ids_), [&](int64_t i) { counts[ids_[i]] = std::ssize(labels_[set][ids_[i]]); });
    const auto misfit = [&](int64_t id) { return !labels_fit(counts[id], frames_[id]); };
    // Where most do not fit, this finds the cause, such as another rate.
    if (2 * std::ranges::count_if(ids_, misfit) > std::ssize(ids_)) {
      std::vector<double> seconds;
      for (const int64_t id : ids_) seconds.push_back(frames_[id] / settings_.format.frame_rate);
      data::FrameLabels(files[set], manifest_,
                        settings_.dictionaries.at(settings_.options.stream_of(set)),
                        settings_.options.label_rate)
          .audit(ids_, seconds);
    }
    labels_[set].audit({});
    skip(fmt::format("0.1 s or more off the length of their .{} labels",
                     settings_.options.labels[set]),
         misfit);
  }
}

WorkUnit ClipDataset::unit() const {
  return {.stream = std::string(settings_.format.modalities.video ? kVideo : kAudioRows),
          .elements = "frames",
          .key = "clip_seconds",
          .label = "s of clips",
          .per_element = 1 / settings_.format.frame_rate,
          .describe_total = [](double seconds) { return report::clock_time(seconds) + " in all"; },
          .rows = "clips"};
}

BatchShape ClipDataset::shape(std::span<const int64_t> ids) const {
  const ClipOptions& options = settings_.options;
  const data::ClipFormat& format = settings_.format;
  std::vector<int64_t> frames, targets;
  for (const int64_t id : ids) {
    frames.push_back(
        std::min<int64_t>(std::llround(frames_[id] * format.rows_per_second() / format.frame_rate),
                          options.crop_frames.value_or(INT64_MAX)));
    if (!target_sizes_.empty()) targets.push_back(target_sizes_[id]);
  }
  if (!options.pad) std::ranges::fill(frames, std::ranges::min(frames));
  BatchShape shape;
  if (format.modalities.video) shape.streams.emplace(kVideo, Lengths::of(frames));
  if (format.modalities.audio) shape.streams.emplace(kAudioRows, Lengths::of(frames));
  if (!targets.empty()) shape.streams.emplace(kTarget, Lengths::of(targets));
  return shape;
}

std::optional<data::Clip> ClipDataset::read(int64_t id, RandomKey key) const {
  const data::ClipFormat& format = settings_.format;
  data::ClipChanges changes{
      .sound = [&](std::vector<float>& samples) { noise_.apply(samples, key.child("noise")); }};
  if (settings_.options.augments_images && settings_.subset == "train")
    changes.framing = key.child("framing");
  try {
    data::Clip clip = data::read_clip(data::ClipFiles::in(manifest_, id), format, changes);
    if (!format.modalities.video || clip.frames == frames_[id]) return clip;
    const std::string what =
        fmt::format("the video has {} frames rather than {}", clip.frames, frames_[id]);
    if (std::abs(clip.frames - frames_[id]) >
        data::ClipHeaders::kSlackSeconds * format.frame_rate) {
      throw UserError({what, manifest_.video_path(id), "copy it again, or correct the manifest"});
    }
    notices_.mention_once(id, describe(id), what + "; the true number is used");
    return clip;
  } catch (const UserError& error) {
    const Problem& problem = error.problems().front();
    if (!settings_.options.skips_bad_clips) {
      throw UserError({problem.what, fmt::format("{} ({})", problem.where, manifest_.where(id)),
                       settings_.only_scored
                           ? problem.fix
                           : fmt::format("{}; or set {}", problem.fix, kSkipBadClips)});
    }
    notices_.mention_once(id, describe(id), "skipped, since " + problem.what);
    return std::nullopt;
  }
}

Batch ClipDataset::collate(std::span<const int64_t> ids, RandomKey key, at::Device device) const {
  const ClipOptions& options = settings_.options;
  std::vector<int64_t> kept;
  std::vector<data::Clip> clips;
  int64_t most = options.crop_frames.value_or(INT64_MAX);
  for (const int64_t id : ids) {
    std::optional<data::Clip> clip = read(id, key.child(id));
    if (!clip) continue;
    if (!options.pad) most = std::min(most, clip->frames);
    kept.push_back(id);
    clips.push_back(std::move(*clip));
  }
  if (clips.empty()) return {};

  const int64_t columns =
      std::min(most, std::ranges::max_element(clips, {}, &data::Clip::frames)->frames);
  std::vector<int64_t> starts(clips.size());
  for (size_t row = 0; row < clips.size(); ++row) {
    const int64_t spare = clips[row].frames - columns;
    if (spare <= 0) continue;
    if (options.random_crop)
      starts[row] = Random(key.child(kept[row]).child("crop")).below(spare + 1);
    clips[row] = clips[row].cut(starts[row], columns);
  }
  Batch batch = pad_clips(kept, clips, settings_.format, device);
  for (size_t set = 0; set < labels_.size(); ++set) {
    Labels rows;
    for (const int64_t id : kept) {
      rows.push_back(labels_[set][id]);
      if (options.for_decoder) rows.back().push_back(text::Dictionary::kEnd);
    }
    if (!options.has_transcripts())
      crop_frame_labels(rows, starts, columns, options.label_rate / settings_.format.frame_rate,
                        options.pad);
    batch.streams.emplace(options.stream_of(set), pad_labels(rows, device));
  }
  return batch;
}

std::string ClipDataset::describe(int64_t id) const {
  return fmt::format("{} ({})", manifest_.clip_name(id), manifest_.where(id));
}

std::string ClipDataset::describe_files(const std::string& subset) const {
  return "the manifest " + subset + ".tsv with its labels, its clips' lengths and its noises";
}

uint64_t ClipDataset::label_digest(int64_t id) const {
  RandomKey digest(0);
  for (const data::Transcripts& set : labels_) digest = digest.child(set.hash(id));
  return digest.bits();
}

uint64_t ClipDataset::fingerprint() const {
  RandomKey digest = RandomKey(manifest_.names_digest()).child(noise_.names_digest());
  for (const int64_t id : ids_)
    digest = digest.child(id).child(frames_[id]).child(label_digest(id));
  return digest.bits();
}

}  // namespace fairtrain::tasks
