#pragma once

#include <string_view>

namespace fairtrain {

/// The release, as MAJOR.MINOR.PATCH.
std::string_view version();

}  // namespace fairtrain
