#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::zipformer {

inline constexpr const char* kCriterionName = "pruned_transducer";

CriterionBuilder declare_criterion(const config::Reader& reader);

}  // namespace fairtrain::zipformer
