#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::zipformer {

/// icefall's Zipformer, its criterion, and the reading and writing of its files.
void register_family(Catalog& catalog);

}  // namespace fairtrain::zipformer
