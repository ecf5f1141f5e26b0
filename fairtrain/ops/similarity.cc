#include "fairtrain/ops/similarity.h"

#include <algorithm>

#include <ATen/ops/linalg_vector_norm.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/ops/packing.h"

namespace fairtrain::ops {
namespace {

/// Packed sequences as equally long ones.
class Blocks {
 public:
  Blocks(const std::vector<int64_t>& lengths, at::Device device)
      : count_(std::ssize(lengths)), longest_(std::ranges::max(lengths)) {
    if (std::ranges::min(lengths) == longest_) return;
    rows_ = upload(runs(starts_of(std::vector(count_, longest_)), lengths), device);
  }

  /// [rows, width] to [sequences, longest, width], padded with zeros.
  at::Tensor pad(const at::Tensor& packed) const {
    const int64_t width = packed.size(1);
    const at::Tensor all =
        rows_.defined() ? packed.new_zeros({count_ * longest_, width}).index_copy_(0, rows_, packed)
                        : packed;
    return all.reshape({count_, longest_, width});
  }

  at::Tensor pack(const at::Tensor& padded) const {
    return rows_.defined() ? padded.flatten(0, 1).index_select(0, rows_) : padded.flatten(0, 1);
  }

 private:
  int64_t count_;
  int64_t longest_;
  at::Tensor rows_;  ///< Undefined if nothing needs padding.
};

}  // namespace

at::Tensor unit_rows(const at::Tensor& x) {
  constexpr double kLeastNorm = 1e-8;
  const at::Tensor wide = x.to(at::kFloat);
  return wide.div(at::linalg_vector_norm(wide, 2, 1, /*keepdim=*/true).clamp_min(kLeastNorm));
}

at::Tensor picked_similarities(const Packed& x, const Packed& candidates, const at::Tensor& picks) {
  const Blocks rows(x.lengths, picks.device()), columns(candidates.lengths, picks.device());
  const at::Tensor all =
      rows.pad(unit_rows(x.values)).bmm(columns.pad(unit_rows(candidates.values)).mT());
  return rows.pack(all.gather(2, rows.pad(picks)));
}

}  // namespace fairtrain::ops
