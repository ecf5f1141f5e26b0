#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::tasks {

inline constexpr const char* kClipTaskName = "av_hubert_pretraining";

/// Adds the task `av_hubert_pretraining`, for any ClipModel.
void register_clip_task(Catalog& catalog);

}  // namespace fairtrain::tasks
