#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "fairtrain/checkpoint/node.h"

/// Files for other programs. Each is written atomically, and a failure throws RunError.
namespace fairtrain::checkpoint {

struct PythonClass {
  std::string module;
  std::string name;
};

/// As write(), but the Dict under a key that `classes` has, at any depth, becomes an instance of
/// that class with those attributes. A string there is the instance's state as bytes, and a List
/// holds several instances. `torch.load` then needs `weights_only=False`.
void write_with_objects(const std::filesystem::path& file, const Node& content,
                        const std::map<std::string, PythonClass>& classes);

void write_safetensors(const std::filesystem::path& file,
                       const std::map<std::string, at::Tensor>& tensors);

}  // namespace fairtrain::checkpoint
