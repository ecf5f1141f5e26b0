#pragma once

#include <filesystem>

#include "fairtrain/checkpoint/node.h"

namespace fairtrain::checkpoint {

/// As read(), but quick: the elements of large tensors may be left unread, and are then arbitrary.
Node read_outline(const std::filesystem::path& file);

}  // namespace fairtrain::checkpoint
