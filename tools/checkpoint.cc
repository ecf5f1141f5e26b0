#include "fairtrain/app/commands.h"
#include "fairtrain/base/error.h"
#include "tools/fast_exit.h"

int main(int argc, char** argv) {
  fairtrain::skip_library_teardown_at_exit();
  return fairtrain::run_main(
      [&] { return fairtrain::app::checkpoint_command({argv, argv + argc}); });
}
