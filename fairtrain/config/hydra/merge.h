#pragma once

#include <string>

#include "fairtrain/config/hydra/compose.h"
#include "fairtrain/config/hydra/override.h"
#include "fairtrain/config/value.h"

/// Changes to a config. Maps merge key by key, a list replaces a list, and "???" in a merged map
/// erases nothing. Both functions throw UserError.
namespace fairtrain::config {

/// Merges a file's content into `config`, under the dotted path `package`.
void merge_file(Value& config, const Value& content, const std::string& package);

/// Applies an override of a value, as opposed to a config group.
void apply_override(Value& config, const Override& change, Dialect dialect);

/// To fairseq, `criterion: ctc` in a file stands for `criterion: {_name: ctc}`. This rewrites it
/// so.
void spell_out_names(Value& config);

}  // namespace fairtrain::config
