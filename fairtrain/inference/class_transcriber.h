#pragma once

#include "fairtrain/inference/transcriber.h"

namespace fairtrain::inference {

/// For a classifier of utterances. A recording's one word is its class, and a long one has a word
/// for each piece.
std::unique_ptr<Transcriber> make_class_transcriber(LoadedModel model,
                                                    const TranscriberFlags& flags);

}  // namespace fairtrain::inference
