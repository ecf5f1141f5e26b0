#pragma once

#include <filesystem>
#include <functional>

#include "fairtrain/checkpoint/node.h"

namespace fairtrain::checkpoint {

/// Reads a file that torch.save wrote, in the zip or the older layout, or a safetensors file (a
/// Dict of tensors). Tensors are on the CPU. Never runs code from the file. Throws UserError;
/// or RunError if the system fails to read, in which case the file may be sound.
Node read(const std::filesystem::path& file);

/// Atomically writes a file that `torch.load(file, weights_only=True)` opens. Tensors may be views
/// and on any device. Throws RunError.
void write(const std::filesystem::path& file, const Node& content);

/// As write(), but first calls `before_naming` with the finished file's temporary path.
void write(const std::filesystem::path& file, const Node& content,
           const std::function<void(const std::filesystem::path&)>& before_naming);

}  // namespace fairtrain::checkpoint
