#pragma once

#include "fairtrain/api/v1.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/interruption.h"
#include "fairtrain/base/stop_signal.h"

namespace fairtrain::v1 {

/// Calls `body`, and turns whatever it throws into the one public exception.
template <class Body>
auto guarded(const Body& body) {
  try {
    return body();
  } catch (const Interrupted& stop) {
    throw Error(stop.what(), exit_status_after(SIGINT));
  } catch (const std::exception& error) {
    const Failure failure = describe_failure(error);
    throw Error(failure.message, failure.status);
  }
}

}  // namespace fairtrain::v1
