#include "fairtrain/train/work_timer.h"

#include <c10/core/impl/VirtualGuardImpl.h>

#include "fairtrain/train/statistics.h"

namespace fairtrain::train {

void WorkTimer::time(const std::function<void()>& work) {
  if (device_.is_cpu()) {
    const Stopwatch stopwatch;
    work();
    host_seconds_ += stopwatch.seconds();
    return;
  }
  c10::Event start = mark();
  work();
  spans_.push_back({std::move(start), mark()});
}

double WorkTimer::seconds() const {
  double milliseconds = 0;
  for (const Span& span : spans_) {
    span.end.synchronize();
    milliseconds += span.start.elapsedTime(span.end);
  }
  return host_seconds_ + milliseconds / 1000;
}

c10::Event WorkTimer::mark() const {
  // LibTorch's own default makes events that keep no time.
  c10::Event event(device_.type(), c10::EventFlag::BACKEND_DEFAULT);
  event.record(c10::impl::VirtualGuardImpl(device_.type()).getStream(device_));
  return event;
}

}  // namespace fairtrain::train
