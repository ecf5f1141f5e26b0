#pragma once

#include <optional>

#include <nlohmann/json_fwd.hpp>

#include "fairtrain/prepare/sources/source.h"

namespace fairtrain::prepare {

/// Whether the object is one of lhotse's cuts, supervisions or recordings.
bool is_lhotse_record(const nlohmann::json& object);

/// Reads one of lhotse's manifests. Supervisions and recordings come as a pair, of which either may
/// be the source. Throws UserError.
Corpus read_lhotse(const SourceOptions& options);

}  // namespace fairtrain::prepare
