#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::criteria {

/// Adds cross_entropy, label_smoothed_cross_entropy and masked_lm, which all score a
/// TokenPredictor.
void register_token_criteria(Catalog& catalog);

}  // namespace fairtrain::criteria
