#pragma once

#include <cstdint>
#include <string_view>

#include "fairtrain/core/batch.h"

namespace fairtrain {

/// The capability of giving each frame's hidden state at any encoder layer.
class FrameEncoder {
 public:
  static constexpr std::string_view kAbility = "give the features of frames";

  virtual ~FrameEncoder() = default;

  virtual int64_t layers() const = 0;
  virtual int64_t width() const = 0;
  /// The output of the first `depth` layers, as at inference: [frames, width].
  virtual Packed layer_output(const Batch& batch, int64_t depth) const = 0;
};

}  // namespace fairtrain
