#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

namespace fairtrain {

/// Names one stream of random numbers. Keys form a tree: `key.child("mask").child(7)` is the same
/// on every rank and in every run, and unrelated to any other path. So no generator's state is
/// ever saved or shared.
class RandomKey {
 public:
  explicit RandomKey(uint64_t seed);

  RandomKey child(uint64_t index) const;
  RandomKey child(std::string_view name) const;

  uint64_t bits() const { return bits_; }

 private:
  uint64_t bits_;
};

/// A random number generator, seeded by a key. The standard library's distributions differ between
/// its versions, and a run must resume on another machine, so these few distributions are our own.
class Random {
 public:
  explicit Random(RandomKey key) : state_(key.bits()) {}

  uint64_t bits();
  /// A uniform number in [0, 1).
  double uniform();
  /// A uniform integer in [0, bound), for a positive bound.
  int64_t below(int64_t bound);
  double normal(double mean, double deviation);
  int64_t poisson(double mean);

  template <class T>
  void shuffle(std::span<T> items) {
    for (auto left = std::ssize(items); left > 1; --left) {
      std::swap(items[left - 1], items[below(left)]);
    }
  }

 private:
  uint64_t state_;
};

}  // namespace fairtrain
