#pragma once

#include <optional>
#include <string>

#include "fairtrain/base/child.h"
#include "fairtrain/tuning/finding.h"
#include "fairtrain/tuning/site.h"

namespace fairtrain::tuning {

/// Runs trials in an examiner, so that nothing an op does can harm this process. The examiner
/// starts with the first trial, and is replaced after any that may have left it or its GPU context
/// damaged. Its memory is free again once this is destroyed.
class IsolatedTrials {
 public:
  explicit IsolatedTrials(const Site& site) : site_(site) {}

  /// Runs one trial, and calls pulse::beat() while it waits. After a stop signal it returns at
  /// once, with the op untried.
  Finding run(const Trial& trial);

 private:
  void start();
  std::optional<std::string> ask(const std::string& question, Seconds patience);
  Finding explain_silence(Seconds patience);

  const Site& site_;
  std::optional<Child> examiner_;
  /// Why no examiner can be started. Once set, none is tried again.
  std::string obstacle_;
};

}  // namespace fairtrain::tuning
