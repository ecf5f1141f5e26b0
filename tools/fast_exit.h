#pragma once

#include <cstdio>
#include <cstdlib>

#include <unistd.h>

namespace fairtrain {

/// Makes the process end without running the destructors of objects built before main(). LibTorch's
/// would unregister its operators one by one, which takes a quarter of a short run.
///
/// Call it first in main(). Exit handlers that are registered later, such as a GPU profiler's,
/// still run. It does nothing under a sanitizer, whose final report would be skipped too.
inline void skip_library_teardown_at_exit() {
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  on_exit(
      [](int status, void* /*argument*/) {
        std::fflush(nullptr);
        _exit(status);
      },
      nullptr);
#endif
}

}  // namespace fairtrain
