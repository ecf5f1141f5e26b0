#include "fairtrain/tuning/examiner.h"

#include <cmath>
#include <cstring>

#include <sys/resource.h>

#include "fairtrain/base/child.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/core/memory.h"
#include "fairtrain/distributed/backend/libtorch.h"
#include "fairtrain/distributed/join/record.h"
#include "fairtrain/tuning/comparison.h"
#include "fairtrain/tuning/timing.h"

namespace fairtrain::tuning {
namespace {

/// The elements of a workload's largest activation.
struct Scale {
  int64_t compared;
  int64_t timed;
};

Scale scale_for(const Runtime& runtime) {
  if (runtime.device.is_cpu()) return {.compared = 1 << 12, .timed = 1 << 10};
  // At that size a card's work outweighs the cost of launching it, as it does in training.
  constexpr int64_t kTimedBytes = 128 << 20;
  // A comparison holds some dozens of tensors in fp64, which is 32 MiB for each.
  return {.compared = 1 << 22,
          .timed = kTimedBytes / static_cast<int64_t>(c10::elementSize(runtime.dtype))};
}

/// A parent sends its next message at once.
constexpr Seconds kParentPatience{600};

std::string first_line(const std::exception& error) {
  const std::string message = describe_failure(error).message.substr(std::strlen("error: "));
  return message.substr(0, message.find('\n'));
}

/// The driver, cuBLAS and cuDNN allocate for themselves, and say only in words that they could not.
bool lacked_memory(const std::exception& error) {
  const std::string message = lower_case(first_line(error));
  return is_out_of_memory(error) || message.find("out of memory") != std::string::npos ||
         message.find("alloc_failed") != std::string::npos ||
         message.find("allocation_failed") != std::string::npos;
}

Finding disagreement(const Deviation& worst) {
  const bool finite = std::isfinite(worst.error);
  return {.outcome = Outcome::kDisagrees,
          .reason = "it disagrees with the reference: " + worst.result +
                    (finite ? fmt::format(" is off by {:.2g}, where rounding explains {:.2g}",
                                          worst.error, worst.allowed)
                            : " is missing or not finite"),
          .error = finite ? worst.error : 0,
          .allowed_error = finite ? worst.allowed : 0};
}

}  // namespace

Finding examine(const OpEntry& entry, const OpUse& use, const Runtime& runtime, int timing_rounds) {
  const Scale scale = scale_for(runtime);
  try {
    if (!entry.serves(use, runtime)) return {.outcome = Outcome::kNotServed};
    const Deviation worst = compare(entry, use, runtime, scale.compared);
    if (!worst.acceptable()) return disagreement(worst);
    return {.outcome = Outcome::kAgrees,
            .error = worst.error,
            .allowed_error = worst.allowed,
            .times = time_forms(entry.workload(use, runtime, scale.timed), use.trains,
                                runtime.device, timing_rounds)};
  } catch (const std::exception& error) {
    if (lacked_memory(error)) return {.reason = "there was too little free memory for the check"};
    return {.outcome = Outcome::kFailed, .reason = "it failed: " + first_line(error)};
  }
}

int run_examiner(const OpTable& table) {
  namespace record = distributed::record;
  const auto parent = Channel::to_parent();
  // A crash here is an answer, and should leave no core file in the user's folder.
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);

  const auto setup = record::decode<Setup>(parent.receive(kParentPatience).value_or(""));
  if (!setup)
    throw UserError({.what = fmt::format("{} is for fairtrain's own use", kExaminerFlag)});
  at::Device device = at::kCPU;
  try {
    configure_libtorch();
    if (setup->gpu >= 0) {
      distributed::select_gpu(setup->gpu);
      device = at::Device(at::kCUDA, static_cast<at::DeviceIndex>(setup->gpu));
    }
  } catch (const std::exception& error) {
    parent.send(first_line(error));
    return kExitRunFailed;
  }
  parent.send(kReady);

  while (const auto message = parent.receive(kParentPatience)) {
    const Trial trial = record::decode<Trial>(*message).value();
    parent.send(record::encode(
        examine(table.at(trial.use.op), trial.use, {device, trial.dtype}, setup->timing_rounds)));
    // The next trial has other sizes, and would take its memory on top of this one's.
    if (!device.is_cpu()) make_gpu_memory(device)->release_cache();
  }
  return 0;
}

}  // namespace fairtrain::tuning
