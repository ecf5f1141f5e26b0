#pragma once

#include "fairtrain/inference/transcriber.h"

namespace fairtrain::inference {

/// For a CTC model of audio. A file that fits the window goes through the model whole, and a longer
/// one in windows that overlap.
std::unique_ptr<Transcriber> make_window_transcriber(LoadedModel model,
                                                     const TranscriberFlags& flags);

}  // namespace fairtrain::inference
