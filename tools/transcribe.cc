#include "fairtrain/app/commands.h"
#include "fairtrain/base/error.h"
#include "fairtrain/core/spin_limiter.h"
#include "tools/fast_exit.h"
#include "tools/keep_freed_memory.h"

int main(int argc, char** argv) {
  using namespace fairtrain;
  skip_library_teardown_at_exit();
  keep_freed_memory();
  return run_main([&] {
    const SpinLimiter spin_limiter;
    return app::transcribe_command({argv, argv + argc}, app::builtin_catalog());
  });
}
