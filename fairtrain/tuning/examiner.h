#pragma once

#include <string_view>
#include <tuple>

#include "fairtrain/tuning/finding.h"
#include "fairtrain/tuning/workload.h"

/// The examiner is the child process in which tuned ops are tried. Its parent sends a Setup, which
/// it answers with kReady or with why it cannot work. It then answers each Trial with a Finding.
namespace fairtrain::tuning {

/// With this as its only argument, fairtrain-train is an examiner.
inline constexpr std::string_view kExaminerFlag = "--examine-kernels";

inline constexpr std::string_view kReady = "ready";

struct Setup {
  int gpu = -1;  ///< Negative for the CPU.
  int timing_rounds = 1;

  static auto fields(auto& self) { return std::tie(self.gpu, self.timing_rounds); }
};

/// Compares and times one use in this process. What the op throws becomes the finding.
Finding examine(const OpEntry& entry, const OpUse& use, const Runtime& runtime, int timing_rounds);

/// An examiner's main loop, which runs until its parent ends it. Returns an exit status if it
/// cannot work.
int run_examiner(const OpTable& table);

}  // namespace fairtrain::tuning
