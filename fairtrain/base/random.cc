#include "fairtrain/base/random.h"

#include <cmath>
#include <numbers>

#include "fairtrain/base/error.h"

namespace fairtrain {
namespace {

// SplitMix64 (Steele, Lea and Flood, 2014): a counter passed through a mixing function.
constexpr uint64_t kIncrement = 0x9e3779b97f4a7c15;

uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111eb;
  return x ^ (x >> 31U);
}

}  // namespace

RandomKey::RandomKey(uint64_t seed) : bits_(mix(seed + kIncrement)) {}

RandomKey RandomKey::child(uint64_t index) const {
  // The offset keeps an index from cancelling the key of the same seed.
  return RandomKey(bits_ ^ mix(index * kIncrement + 0x632be59bd9b4e019));
}

RandomKey RandomKey::child(std::string_view name) const {
  RandomKey key = child(~name.size());
  for (const char letter : name) key = key.child(static_cast<unsigned char>(letter));
  return key;
}

uint64_t Random::bits() { return mix(state_ += kIncrement); }

double Random::uniform() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }

int64_t Random::below(int64_t bound) {
  FT_CHECK(bound > 0, "cannot draw below {}", bound);
  // The modulo bias is bound / 2^64.
  return static_cast<int64_t>(bits() % static_cast<uint64_t>(bound));
}

double Random::normal(double mean, double deviation) {
  const double radius = std::sqrt(-2 * std::log1p(-uniform()));
  return mean + deviation * radius * std::cos(2 * std::numbers::pi * uniform());
}

int64_t Random::poisson(double mean) {
  // Counts the arrivals of a unit-rate process before time `mean`.
  int64_t count = 0;
  for (double left = mean; (left += std::log1p(-uniform())) > 0;) ++count;
  return count;
}

}  // namespace fairtrain
