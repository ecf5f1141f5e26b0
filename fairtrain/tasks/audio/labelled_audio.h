#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::tasks {

/// `audio_classification`: audio with a class for each utterance, in the stream kLabel.
TaskBuilder declare_labelled_audio(const config::Reader& reader);

}  // namespace fairtrain::tasks
