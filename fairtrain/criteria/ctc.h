#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::criteria {

/// Adds the criterion `ctc`. In validation it also counts the errors, greedy or with a language
/// model.
void register_ctc(Catalog& catalog);

}  // namespace fairtrain::criteria
