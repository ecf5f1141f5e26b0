#pragma once

#include <ATen/core/Tensor.h>

#include "fairtrain/core/parameters.h"

namespace fairtrain::optim {

/// Reduces a share of the flat weights to one number for each of Parameters::entries(), and
/// broadcasts such numbers back. It takes a few kernels, however many entries there are.
class EntrySegments {
 public:
  /// `share` is not empty.
  EntrySegments(const Parameters& parameters, Extent share);

  /// The share's elements as rows, of which none has parts of two entries.
  at::Tensor rows(const at::Tensor& flat) const { return flat.view({-1, width_}); }
  /// Each entry's sum over rows(), in fp32; 0 for an entry outside the share. The padding between
  /// entries must be zero.
  at::Tensor sums(const at::Tensor& rows) const;
  /// sums() of the squares, without a tensor of those.
  at::Tensor sums_of_squares(const at::Tensor& rows) const {
    return sums(rows.norm(2, 1, /*keepdim=*/true).square());
  }
  /// Each row's value of `by_entry`, as a column that broadcasts over rows().
  at::Tensor spread(const at::Tensor& by_entry) const {
    return by_entry.index_select(0, owners_).unsqueeze(1);
  }

 private:
  int64_t width_;
  at::Tensor owners_;    ///< For each row, its entry.
  at::Tensor lengths_;   ///< The rows of each entry of the share in turn, and then a 0.
  at::Tensor segments_;  ///< For each entry, its place in `lengths_`.
};

}  // namespace fairtrain::optim
