#pragma once

#include <functional>

#include "fairtrain/capabilities/audio_model.h"
#include "fairtrain/core/batch.h"
#include "fairtrain/data/clips/clip_files.h"

/// Cuts a recording into pieces that a model can take whole. Each function returns the recording's
/// length in seconds, and may throw UserError.
namespace fairtrain::inference {

struct Piece {
  Batch input;     ///< One row, on the host.
  int64_t frames;  ///< Those that the model makes of it.
  double start_seconds;
  double seconds;
};

using TakePiece = std::function<void(Piece)>;

/// Cuts at pauses.
double cut_audio(const std::filesystem::path& file, const AudioInput& input, double most_seconds,
                 const TakePiece& take);

/// Cuts into equal lengths. A video that shows more than a mouth is refused.
double cut_clip(const data::ClipFiles& files, const data::ClipFormat& format, double most_seconds,
                const TakePiece& take);

}  // namespace fairtrain::inference
