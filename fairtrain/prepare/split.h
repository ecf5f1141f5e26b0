#pragma once

#include <string_view>
#include <vector>

#include "fairtrain/base/random.h"
#include "fairtrain/prepare/corpus.h"

namespace fairtrain::prepare {

/// Moves about `count` utterances out of `rest`, at least one, and leaves at least one. Whole
/// speakers move where all are known and some are small enough. The choice follows from `key`, and
/// is logged under `name`. Throws UserError if there is only one utterance.
std::vector<Utterance> hold_out(std::vector<Utterance>& rest, double count, std::string_view name,
                                RandomKey key);

}  // namespace fairtrain::prepare
