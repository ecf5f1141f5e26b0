#pragma once

#include <chrono>

#include <torch/csrc/distributed/c10d/Store.hpp>

#include "fairtrain/distributed/join/store.h"

namespace fairtrain::distributed {

/// A timeout for c10d that is long enough never to fire. The watchdog keeps the deadlines, since
/// only it can tell a slow peer from a stuck one.
inline constexpr std::chrono::hours kC10dTimeout{24 * 7};

/// A separate store connection for a back end, whose waits would block a shared one.
c10::intrusive_ptr<c10d::Store> connect_c10d_store(const StoreAddress& address);

}  // namespace fairtrain::distributed
