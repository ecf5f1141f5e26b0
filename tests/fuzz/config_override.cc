// libFuzzer's entry point for the override parser.

#include "tests/config/properties.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fairtrain::testing::check_override({reinterpret_cast<const char*>(data), size});
  return 0;
}
