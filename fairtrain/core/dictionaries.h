#pragma once

#include <map>
#include <string>

#include "fairtrain/text/dictionary.h"

namespace fairtrain {

/// Dictionaries, by the name of the stream that each encodes.
using Dictionaries = std::map<std::string, text::Dictionary, std::less<>>;

}  // namespace fairtrain
