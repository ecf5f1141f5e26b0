#pragma once

#include <string>

#include "fairtrain/config/hydra/compose.h"
#include "fairtrain/config/hydra/override.h"
#include "fairtrain/config/value.h"

/// Changes to a config. Maps merge key by key, a list replaces a list, and "???" in a merged map
/// erases nothing. Merging and overriding throw UserError.
namespace fairtrain::config {

/// Merges a file's content into `config`, under the dotted path `package`.
void merge_file(Value& config, const Value& content, const std::string& package);

/// Applies an override of a value, as opposed to a config group.
void apply_override(Value& config, const Override& change, Dialect dialect);

/// Rewrites fairseq's shorthand `criterion: ctc` as `criterion: {_name: ctc}`, in every group.
void spell_out_names(Value& config);

}  // namespace fairtrain::config
