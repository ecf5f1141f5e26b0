#include "fairtrain/config/flag_style.h"

#include "fairtrain/base/strings.h"

namespace fairtrain::config {

std::optional<bool> switch_value(std::string_view text) {
  const std::string word = lower_case(text);
  for (const char* yes : {"1", "true", "t", "yes", "y"}) {
    if (word == yes) return true;
  }
  for (const char* no : {"0", "false", "f", "no", "n"}) {
    if (word == no) return false;
  }
  return std::nullopt;
}

}  // namespace fairtrain::config
