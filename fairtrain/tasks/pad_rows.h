#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "fairtrain/core/batch.h"
#include "fairtrain/core/upload.h"

namespace fairtrain::tasks {

/// The rows as one stream of a batch, in host memory that suits a copy to `device`. Its elements
/// have the type of `padding`. It has at least one column, even if every row is empty.
template <class Element, class T>
Padded pad_rows(std::span<const std::vector<T>> rows, Element padding, at::Device device) {
  Padded padded;
  int64_t longest = 1;
  for (const std::vector<T>& row : rows) {
    padded.lengths.push_back(std::ssize(row));
    longest = std::max<int64_t>(longest, std::ssize(row));
  }
  padded.values =
      staging_tensor({std::ssize(rows), longest}, c10::CppTypeToScalarType<Element>::value, device);
  Element* next = padded.values.data_ptr<Element>();
  for (const std::vector<T>& row : rows) {
    next = std::fill_n(std::ranges::copy(row, next).out, longest - std::ssize(row), padding);
  }
  return padded;
}

}  // namespace fairtrain::tasks
