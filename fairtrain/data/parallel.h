#pragma once

#include <cstdint>
#include <functional>

namespace fairtrain::data {

/// Calls `visit` once for each number below `count`, from several threads. The first exception ends
/// the work and is rethrown.
void visit_in_parallel(int64_t count, const std::function<void(int64_t)>& visit);

}  // namespace fairtrain::data
