#pragma once

#include <filesystem>

#include "fairtrain/checkpoint/node.h"

namespace fairtrain::checkpoint {

/// Reads a file that torch.save wrote, in the zip or the older layout, or a safetensors file (a
/// Dict of tensors). Tensors are on the CPU. Never runs code from the file. Throws UserError.
Node read(const std::filesystem::path& file);

/// Atomically writes a file that `torch.load(file, weights_only=True)` opens. Tensors may be views
/// and on any device. Throws RunError.
void write(const std::filesystem::path& file, const Node& content);

}  // namespace fairtrain::checkpoint
