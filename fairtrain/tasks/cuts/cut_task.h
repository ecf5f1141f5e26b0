#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::tasks {

inline constexpr const char* kCutTaskName = "lhotse_cuts";

/// Transcribed filter banks: the streams kFilterBanks and kTarget.
void register_cut_task(Catalog& catalog);

}  // namespace fairtrain::tasks
