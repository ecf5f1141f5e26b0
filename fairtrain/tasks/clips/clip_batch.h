#pragma once

#include <span>

#include "fairtrain/capabilities/clip_model.h"
#include "fairtrain/data/clips/clip.h"

namespace fairtrain::tasks {

/// A batch with the streams of the format's modalities, in host memory that suits a copy to
/// `device`. It has an id for each clip.
Batch pad_clips(std::vector<int64_t> ids, std::span<const data::Clip> clips,
                const data::ClipFormat& format, at::Device device);

/// Cuts each row of frame labels as its clip was cut, to `frames` frames from its start. Unless the
/// batch is `padded`, all are then cut to the fewest that any has.
void crop_frame_labels(std::span<std::vector<int32_t>> rows, std::span<const int64_t> starts,
                       int64_t frames, double labels_per_frame, bool padded);

}  // namespace fairtrain::tasks
