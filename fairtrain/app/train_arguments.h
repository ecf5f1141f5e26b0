#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fairtrain/config/declarations.h"
#include "fairtrain/config/hydra/compose.h"

namespace fairtrain::app {

/// Hydra has short flags of two letters, which CLI11 cannot declare. This gives one its long name.
void spell_out(std::string& word);

/// fairtrain-train's command line: fairseq-hydra-train's, fairseq-train's, or a mixture.
struct TrainArguments {
  /// The config to compose. fairseq-train's flags become overrides, placed before the typed ones.
  config::Request request;
  bool multirun = false;
  bool print_config = false;
  bool resolve = false;
  std::optional<int> local_rank;

  /// Returns nothing if it printed the help or the version. Throws UserError.
  static std::optional<TrainArguments> parse(const std::vector<std::string>& argv,
                                             const config::Declarations& declarations);
};

}  // namespace fairtrain::app
