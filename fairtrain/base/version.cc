#include "fairtrain/base/version.h"

namespace fairtrain {

std::string_view version() { return FAIRTRAIN_VERSION; }

}  // namespace fairtrain
