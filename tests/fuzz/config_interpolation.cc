// libFuzzer's entry point for the interpolation parser.

#include "tests/config/properties.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fairtrain::testing::check_interpolation({reinterpret_cast<const char*>(data), size});
  return 0;
}
