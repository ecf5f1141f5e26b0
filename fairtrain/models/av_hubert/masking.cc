#include "fairtrain/models/av_hubert/masking.h"

#include <algorithm>
#include <numeric>

#include "fairtrain/ops/packing.h"

namespace fairtrain::av_hubert {

namespace {

/// Replaces the masked frames [begin, end) by a run from elsewhere in the same clip. `sources` is
/// that clip's part of Choices::video_sources.
void replace_run(int64_t begin, int64_t end, std::span<int64_t> sources, int64_t first_frame,
                 Random& chance) {
  const int64_t columns = std::ssize(sources), length = end - begin;
  const int64_t first_excluded = std::max<int64_t>(begin - length, 0),
                excluded = end - first_excluded;
  int64_t from = excluded < columns ? chance.below(columns - excluded) : 0;
  if (excluded < columns && from >= first_excluded) from += excluded;
  for (int64_t i = 0; i < length; ++i)
    sources[begin + i] = first_frame + std::min(from + i, columns - 1);
}

std::vector<int64_t> choose_video_sources(const Choices::Frames& masked, int64_t columns,
                                          bool from_same_clip, RandomKey key) {
  const int64_t clips = std::ssize(masked);
  std::vector<int64_t> sources(clips * columns);
  std::iota(sources.begin(), sources.end(), 0);
  Random chance(key);
  const int64_t shift = clips > 1 ? 1 + chance.below(clips - 1) : 0;
  for (int64_t clip = 0; clip < clips; ++clip) {
    const std::vector<int64_t>& frames = masked[clip];
    const std::span<int64_t> own = std::span(sources).subspan(clip * columns, columns);
    for (size_t i = 0, run_start = 0; i < frames.size(); ++i) {
      if (clips == 1) {
        own[frames[i]] = Choices::kZeros;
      } else if (!from_same_clip) {
        own[frames[i]] = (clip + shift) % clips * columns + frames[i];
      } else if (i + 1 == frames.size() || frames[i + 1] > frames[i] + 1) {
        replace_run(frames[run_start], frames[i] + 1, own, clip * columns, chance);
        run_start = i + 1;
      }
    }
  }
  return sources;
}

}  // namespace

MaskingOptions MaskingOptions::declare(config::Section& model) {
  using data::SpanOptions;
  MaskingOptions options{
      .of_inputs = model.choice("masking_type", "input", {"input", "feature"},
                                "Mask each stream's input, or the fused features.") == "input",
      .from_same_clip =
          model.choice("selection_type", "same_other_seq", {"same_other_seq", "same_seq"},
                       "Replace masked video by the same frames of another clip, or by other "
                       "frames of the same clip.") == "same_seq",
      .video = SpanOptions::declare(model, "mask", "frames", 0.65, "_image"),
      .audio = SpanOptions::declare(model, "mask", "frames", 0.65, "_audio"),
      .channel = SpanOptions::declare(model, "mask_channel", "channels", 0),
  };
  options.video.min_spans = options.audio.min_spans = 2;
  model.require(options.of_inputs || (options.video.probability == options.audio.probability &&
                                      options.video.length == options.audio.length),
                "masking_type",
                "model.masking_type=feature draws one mask, but the streams' mask options differ",
                "give mask_prob_image and mask_length_image the values of mask_prob_audio and "
                "mask_length_audio");
  return options;
}

Choices Choices::draw_masks(const MaskingOptions& options, const Lengths& frames,
                            const std::vector<int64_t>& kept, int64_t width, RandomKey key) {
  if (!options.of_inputs)
    return {.features = nn::Masks::draw({.time = options.video, .channel = options.channel}, kept,
                                        width, key)};
  Choices choices{.audio = data::draw_masks(frames.rows, options.audio, key.child("audio")),
                  .video = data::draw_masks(frames.rows, options.video, key.child("video"))};
  choices.video_sources = choose_video_sources(choices.video, frames.padded, options.from_same_clip,
                                               key.child("sources"));
  return choices;
}

std::vector<int64_t> Choices::masked_rows(const std::vector<int64_t>& lengths) const {
  const std::vector<int64_t> starts = ops::starts_of(lengths);
  std::vector<int64_t> rows;
  for (const Frames* mask : {&audio, &video, &features.frames}) {
    for (size_t clip = 0; clip < mask->size(); ++clip) {
      for (const int64_t frame : (*mask)[clip]) {
        if (frame < lengths[clip]) rows.push_back(starts[clip] + frame);
      }
    }
  }
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  return rows;
}

}  // namespace fairtrain::av_hubert
