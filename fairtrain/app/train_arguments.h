#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fairtrain/config/hydra/compose.h"
#include "fairtrain/config/declarations.h"

namespace fairtrain::app {

/// fairtrain-train's command line: fairseq-hydra-train's, fairseq-train's, or a mixture.
struct TrainArguments {
  /// With fairseq-train's flags turned into overrides, before those that were typed.
  config::Request request;
  bool multirun = false;
  bool print_config = false;
  bool resolve = false;
  std::optional<int> local_rank;

  /// Nothing if it printed some help or the version. Throws UserError.
  static std::optional<TrainArguments> parse(const std::vector<std::string>& argv,
                                             const config::Declarations& declarations);
};

}  // namespace fairtrain::app
