#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::tasks {

/// Declares the options of the task `translation`.
TaskBuilder declare_translation(const config::Reader& reader);

}  // namespace fairtrain::tasks
