// libFuzzer's entry point for the override and interpolation parsers. docs/configuration.md says
// how to build it.

#include "tests/config/properties.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  fairtrain::testing::check_override(text);
  fairtrain::testing::check_interpolation(text);
  return 0;
}
