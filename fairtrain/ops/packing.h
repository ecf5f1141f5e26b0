#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fairtrain/core/batch.h"

namespace fairtrain::ops {

/// Where each sequence starts when all lie end to end, and then the total.
std::vector<int64_t> starts_of(std::span<const int64_t> lengths);

/// The indices starts[i], ..., starts[i] + lengths[i] - 1, for each i in turn.
std::vector<int64_t> runs(std::span<const int64_t> starts, std::span<const int64_t> lengths);

/// Each i, lengths[i] times: the sequence that owns each packed row.
std::vector<int64_t> owners(std::span<const int64_t> lengths);

/// The given rows of `values`.
at::Tensor take_rows(const at::Tensor& values, const std::vector<int64_t>& rows);

/// The sequences of [sequences, longest, ...], end to end.
at::Tensor without_padding(const Padded& padded);

/// [sequences, longest, ...], in which each sequence's last row repeats as its padding.
at::Tensor pad_rows(const Packed& packed);

/// What to add to attention scores so that padded keys get no weight: [sequences, 1, 1, longest].
at::Tensor padding_scores(const std::vector<int64_t>& lengths, const at::TensorOptions& options);

}  // namespace fairtrain::ops
