#include "fairtrain/prepare/progress.h"

#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"

namespace fairtrain::prepare {

void Progress::advance() {
  const std::scoped_lock lock(mutex_);
  ++done_;
  bar_.show(printable(label_), static_cast<double>(done_) / total_);
  if (Clock::now() - logged_ < std::chrono::seconds(30)) return;
  logged_ = Clock::now();
  log::info("{}: {} of {}", label_, done_, total_);
}

}  // namespace fairtrain::prepare
