#include "fairtrain/train/tracer.h"

#include <torch/csrc/autograd/profiler_kineto.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"

namespace fairtrain::train {

namespace profiler = torch::autograd::profiler;

void Tracer::before_update() {
  if (updates_ == kUpdates) finish();
  if (!file_ || updates_++ > 0) return;
  std::set activities = {profiler::ActivityType::CPU};
  if (device_.is_cuda()) activities.insert(profiler::ActivityType::CUDA);
  const profiler::ProfilerConfig config(profiler::ProfilerState::KINETO,
                                        /*report_input_shapes=*/true);
  profiler::prepareProfiler(config, activities);
  profiler::enableProfiler(config, activities);
}

void Tracer::finish() {
  if (!file_ || updates_ == 0) return;
  const std::string file = file_->string();
  file_.reset();
  try {
    profiler::disableProfiler()->save(file);
    log::info("a trace of {} updates is in {}; Perfetto opens it", updates_, file);
  } catch (const std::exception& error) {
    log::notice("no trace was written to {}: {}", file, describe_failure(error).message);
  }
}

}  // namespace fairtrain::train
