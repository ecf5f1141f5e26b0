#include "fairtrain/base/pulse.h"

#include <atomic>

namespace fairtrain::pulse {
namespace {

std::atomic<uint64_t> beats{0};

}  // namespace

void beat() { beats.fetch_add(1, std::memory_order_relaxed); }

uint64_t count() { return beats.load(std::memory_order_relaxed); }

}  // namespace fairtrain::pulse
