#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::tasks {

/// Declares the options of the task `sentence_prediction`.
TaskBuilder declare_sentence_prediction(const config::Reader& reader);

}  // namespace fairtrain::tasks
