#pragma once

#include <string>

#include "fairtrain/checkpoint/node.h"
#include "fairtrain/core/parameters.h"

namespace fairtrain {

/// The tensors of a checkpoint's model. Throws UserError if it has none.
NamedTensors weights_in(const checkpoint::Node& content);

/// The stored tensor `name`. Throws UserError, at `source`, if it is missing or has another shape.
const at::Tensor& stored_weight(const NamedTensors& stored, const std::string& name,
                                const std::vector<int64_t>& shape, const std::string& source);

/// Gives every tensor of `parameters` its stored values. Throws as stored_weight().
void allocate_stored(Parameters& parameters, const NamedTensors& stored, const std::string& source);

}  // namespace fairtrain
