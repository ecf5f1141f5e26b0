#pragma once

#include <functional>

#include "fairtrain/base/command_line.h"
#include "fairtrain/inference/windows.h"
#include "fairtrain/units/frame_features.h"

/// A layer's output for recordings of any length. Everything here may throw UserError.
namespace fairtrain::app {

struct FeatureFlags {
  std::string model;
  std::string layer;  ///< A number, or "logits".
  double window_seconds = inference::kWindowSeconds;
  bool cpu = false;
  bool half = false;

  /// Declares the flags. The model is the first positional argument.
  void declare(CommandLine& line);
  void validate() const;
};

class RecordingFeatures {
 public:
  /// `flags` must have been validated.
  RecordingFeatures(const FeatureFlags& flags, const Catalog& catalog);

  const units::FrameFeatures& frames() const { return frames_; }

  /// Hands `take` the frames of one window after another, as contiguous fp32 [frames, width] on the
  /// host.
  void for_each_stretch(const std::filesystem::path& recording,
                        const std::function<void(const at::Tensor&)>& take) const;

 private:
  Runtime runtime_;
  units::FrameFeatures frames_;
  double window_seconds_;
};

}  // namespace fairtrain::app
