// Runs the tests on the stand-in device, or with --count prints what a pass launches there.

#include <gmock/gmock.h>

#include "fairtrain/base/log.h"
#include "tests/stand_in/count.h"
#include "tests/stand_in/device.h"

int main(int argc, char** argv) try {
  ::testing::InitGoogleMock(&argc, argv);
  fairtrain::stand_in::install();
  fairtrain::log::set_console(fairtrain::log::Console::kSilent);
  if (argc == 1 || std::string_view(argv[1]) != "--count") return RUN_ALL_TESTS();
  fairtrain::stand_in::print_counts({argv + 2, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
