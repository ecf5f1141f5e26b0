#pragma once

#include <chrono>

#include <torch/csrc/distributed/c10d/Store.hpp>

#include "fairtrain/distributed/join/store.h"

namespace fairtrain::distributed {

/// For c10d's own timeouts. The watchdog keeps the deadlines, since only it can tell a slow peer
/// from a stuck one.
inline constexpr std::chrono::hours kC10dTimeout{24 * 7};

/// A connection of its own for a back end, whose waits would block a shared one.
c10::intrusive_ptr<c10d::Store> connect_c10d_store(const StoreAddress& address);

}  // namespace fairtrain::distributed
