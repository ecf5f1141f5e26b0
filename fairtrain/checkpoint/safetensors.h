#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fairtrain/checkpoint/input.h"

namespace fairtrain::checkpoint {

struct SafetensorsEntry {
  std::string name;
  std::string dtype;
  std::vector<int64_t> shape;
  int64_t begin;  ///< In bytes, from the header's end.
  int64_t end;
};

/// Reads the header of a safetensors file. The entries come in the order of their data, which
/// fills the rest of `input` exactly. Throws UserError.
std::vector<SafetensorsEntry> read_safetensors_header(Input& input);

}  // namespace fairtrain::checkpoint
