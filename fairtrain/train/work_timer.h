#pragma once

#include <functional>
#include <vector>

#include <c10/core/Device.h>
#include <c10/core/Event.h>

namespace fairtrain::train {

/// Adds up the time that a device spends on some of its work. A GPU runs behind the host, so there
/// the time is taken between events in its stream, which makes nobody wait.
class WorkTimer {
 public:
  explicit WorkTimer(c10::Device device) : device_(device) {}

  /// Runs `work`, and counts the device time that it takes, unless it throws.
  void time(const std::function<void()>& work);

  /// The total time counted. Waits until the device has finished the timed work.
  double seconds() const;

 private:
  struct Span {
    c10::Event start;
    c10::Event end;
  };

  c10::Event mark() const;

  c10::Device device_;
  double host_seconds_ = 0;
  std::vector<Span> spans_;
};

}  // namespace fairtrain::train
