#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::app {

/// Every task, model and criterion that ships.
Catalog builtin_catalog();

}  // namespace fairtrain::app
