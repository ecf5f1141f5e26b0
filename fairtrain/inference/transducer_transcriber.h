#pragma once

#include "fairtrain/inference/transcriber.h"

namespace fairtrain::inference {

/// For a Transducer. A long recording is streamed if the model can do that, and is otherwise cut at
/// pauses. Throws UserError for a flag that does not apply.
std::unique_ptr<Transcriber> make_transducer_transcriber(LoadedModel model,
                                                         const TranscriberFlags& flags);

}  // namespace fairtrain::inference
