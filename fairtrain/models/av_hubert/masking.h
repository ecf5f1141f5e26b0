#pragma once

#include <vector>

#include "fairtrain/config/section.h"
#include "fairtrain/nn/masking.h"

namespace fairtrain::av_hubert {

struct MaskingOptions {
  bool of_inputs = true;  ///< Otherwise the fused features are masked.
  bool from_same_clip =
      false;  ///< Where masked video is replaced from; otherwise from another clip.
  data::SpanOptions video;
  data::SpanOptions audio;
  data::SpanOptions channel;

  static MaskingOptions declare(config::Section& model);
};

/// The random choices for one microbatch, on the host. The default chooses nothing.
struct Choices {
  using Frames = std::vector<std::vector<int64_t>>;  ///< For each clip, ascending; or none at all.
  enum class Stream { kNone, kAudio, kVideo };
  static constexpr int64_t kZeros = -1;

  Frames audio;  ///< The masked rows of the input.
  Frames video;
  /// For each frame of the padded video, the frame that it shows, counted through all clips; or
  /// kZeros. Empty if each shows itself.
  std::vector<int64_t> video_sources;
  nn::Masks features;
  Stream dropped = Stream::kNone;

  /// Masks for clips with `frames`, of which the encoder keeps `kept`, with features of `width`.
  static Choices draw_masks(const MaskingOptions& options, const Lengths& frames,
                            const std::vector<int64_t>& kept, int64_t width, RandomKey key);

  /// The frames that any mask covers, as ascending rows of packed clips that have these lengths.
  std::vector<int64_t> masked_rows(const std::vector<int64_t>& lengths) const;
};

}  // namespace fairtrain::av_hubert
