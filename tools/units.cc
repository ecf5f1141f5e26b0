#include "fairtrain/app/commands.h"
#include "fairtrain/base/error.h"
#include "tools/fast_exit.h"

int main(int argc, char** argv) {
  using namespace fairtrain;
  skip_library_teardown_at_exit();
  return run_main([&] { return app::units_command({argv, argv + argc}, app::builtin_catalog()); });
}
