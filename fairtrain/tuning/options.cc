#include "fairtrain/tuning/options.h"

namespace fairtrain::tuning {

KernelOptions KernelOptions::declare(config::Section& common) {
  const std::string kernels = common.incidental().choice(
      "kernels", "auto", {"auto", "reference", "fused"},
      "auto: on a GPU, each tuned op that passes a check on this card. fused: every tuned op, "
      "unchecked. reference: LibTorch's kernels alone.");
  Policy asked = Policy::kChecked;
  if (kernels == "fused") asked = Policy::kFused;
  if (kernels == "reference") asked = Policy::kReference;
  return {.asked = asked,
          .check_on_cpu = common.incidental().option(
              "kernels_on_cpu", false,
              "Let kernels=auto check and run the tuned ops on a CPU too. Slow; meant for tests.")};
}

}  // namespace fairtrain::tuning
