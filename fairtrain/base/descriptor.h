#pragma once

#include <utility>

#include <poll.h>
#include <unistd.h>

#include "fairtrain/base/deadline.h"

namespace fairtrain {

/// Owns a file descriptor, or none.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { reset(); }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

  void reset() {
    if (number_ >= 0) close(release());
  }

  /// Whether one of poll's `events`, an error or a hang-up comes within `patience`.
  bool ready(short events, Seconds patience) const {
    pollfd request{.fd = number_, .events = events};
    return poll(&request, 1, static_cast<int>(patience.count() * 1000)) > 0;
  }

 private:
  int number_ = -1;
};

}  // namespace fairtrain
