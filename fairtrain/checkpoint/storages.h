#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include "fairtrain/checkpoint/pickle/object.h"

namespace fairtrain::checkpoint {

/// What a pickle says about a block of tensor data that is stored outside it.
struct StorageId {
  std::string key;
  c10::ScalarType type;
  int64_t elements;

  /// Returns nothing if the persistent id is not a storage's. Throws UserError.
  static std::optional<StorageId> parse(const pickle::Object& persistent_id);

  int64_t bytes() const;
};

/// Each storage's bytes, by key.
using Storages = std::map<std::string, at::Tensor>;

/// Uninitialised memory for a storage.
at::Tensor allocate_bytes(int64_t count);

/// Where a tensor lies in its storage, counted in elements.
struct View {
  c10::ScalarType type;
  int64_t offset;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;

  static View contiguous(c10::ScalarType type, std::vector<int64_t> sizes);

  int64_t elements() const;
};

/// A tensor that shares `storage`. Throws UserError if the view reaches outside it.
at::Tensor view_of(const at::Tensor& storage, const View& view);

}  // namespace fairtrain::checkpoint
