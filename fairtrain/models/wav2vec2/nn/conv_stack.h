#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace fairtrain::wav2vec2 {

struct ConvShape {
  int64_t channels;
  int64_t kernel;
  int64_t stride;
};

/// The sizes of a front end's convolutions, first to last.
struct ConvStack {
  std::vector<ConvShape> layers;

  /// Reads fairseq's notation, such as "[(512,10,5)] + [(512,3,2)] * 4". Nothing if `text` is
  /// malformed.
  static std::optional<ConvStack> parse(std::string_view text);

  int64_t channels() const { return layers.back().channels; }

  /// Samples from one frame to the next.
  int64_t hop() const;

  /// The number of output frames for `samples` samples, possibly 0.
  int64_t frames(int64_t samples) const;
};

}  // namespace fairtrain::wav2vec2
