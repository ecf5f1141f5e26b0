#include "fairtrain/api/plugin.h"

#include "tests/toy/family.h"

FAIRTRAIN_PLUGIN(catalog) { fairtrain::toy::register_family(catalog); }
