#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "fairtrain/checkpoint/input.h"
#include "fairtrain/checkpoint/pickle/object.h"

namespace fairtrain::checkpoint::pickle {

/// Bounds the memory that a pickle can ask for. A tensor takes about 20 objects, and a dictionary 3
/// for each symbol.
inline constexpr int64_t kMaxObjects = 2'000'000;

/// A whole pickle.
struct Document {
  const Object* root = nullptr;
  std::vector<const Object*> persistent_ids;
  /// Owns all the objects, so that freeing them needs no recursion however deeply they nest.
  std::unique_ptr<std::deque<Object>> objects = std::make_unique<std::deque<Object>>();
};

/// Reads one pickle of protocol 2 to 5 and leaves `input` just after it. Throws UserError.
Document read(Input& input);

}  // namespace fairtrain::checkpoint::pickle
