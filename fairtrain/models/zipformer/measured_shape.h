#pragma once

#include "fairtrain/core/parameters.h"
#include "fairtrain/models/zipformer/shape.h"

namespace fairtrain::zipformer {

/// The options of Shape that a model's tensors show. They do not show the number of heads, so that
/// is taken from `known`, a group `model` which may be null. Without it, heads are taken to have
/// icefall's usual widths. Throws UserError.
config::Value measure_shape(const NamedTensors& weights, const config::Value& known);

/// The model's number of symbols. Throws UserError if it has no head.
int64_t measure_symbols(const NamedTensors& weights);

}  // namespace fairtrain::zipformer
