#pragma once

#include <optional>

#include "fairtrain/config/section.h"
#include "fairtrain/decode/ctc/decoder.h"

namespace fairtrain::criteria {

/// Declares fairseq's `wer_*` options. Returns nothing unless they name a language model.
std::optional<decode::SearchOptions> declare_search(config::Section& criterion);

}  // namespace fairtrain::criteria
