#include "fairtrain/base/pulse.h"

#include <atomic>
#include <chrono>

namespace fairtrain::pulse {
namespace {

constexpr std::chrono::minutes kLongestCall{30};

std::atomic<uint64_t> beats{0};
std::atomic<int> long_calls{0};
std::atomic<std::chrono::steady_clock::time_point> patient_until{};

}  // namespace

void beat() { beats.fetch_add(1, std::memory_order_relaxed); }

uint64_t count() {
  if (long_calls > 0 && std::chrono::steady_clock::now() < patient_until.load()) beat();
  return beats.load(std::memory_order_relaxed);
}

LongCall::LongCall() {
  patient_until = std::chrono::steady_clock::now() + kLongestCall;
  ++long_calls;
}

LongCall::~LongCall() { --long_calls; }

}  // namespace fairtrain::pulse
