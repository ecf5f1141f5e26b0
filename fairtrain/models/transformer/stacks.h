#pragma once

#include "fairtrain/models/transformer/shape.h"
#include "fairtrain/nn/token_stack.h"

namespace fairtrain::transformer {

using nn::kFirstPosition;

enum class Side { kEncoder, kDecoder };

/// Adds a text model's encoder or decoder under `scope`.
nn::TokenStack make_stack(const Scope& scope, const Shape& shape, Side side, int64_t symbols,
                          const at::Tensor& shared_embedding = {});

}  // namespace fairtrain::transformer
