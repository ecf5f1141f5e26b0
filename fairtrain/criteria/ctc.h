#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::criteria {

/// Adds the criteria `ctc` and `multi_ctc`. Validation also measures their error rates, greedy or
/// with a language model.
void register_ctc(Catalog& catalog);

}  // namespace fairtrain::criteria
