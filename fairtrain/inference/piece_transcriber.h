#pragma once

#include "fairtrain/inference/transcriber.h"

namespace fairtrain::inference {

/// For a model with a decoder, and for a model of clips. A long recording is cut into pieces, whose
/// words are joined. A decoder gives no times, so its words share their piece's by their length.
std::unique_ptr<Transcriber> make_piece_transcriber(LoadedModel model,
                                                    const TranscriberFlags& flags);

}  // namespace fairtrain::inference
