#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::criteria {

/// Adds the criterion `ctc`. In validation it also counts the errors of greedy decodes.
void register_ctc(Catalog& catalog);

}  // namespace fairtrain::criteria
