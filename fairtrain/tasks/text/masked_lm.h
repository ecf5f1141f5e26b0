#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::tasks {

/// Declares the options of the task `masked_lm`.
TaskBuilder declare_masked_lm(const config::Reader& reader);

}  // namespace fairtrain::tasks
