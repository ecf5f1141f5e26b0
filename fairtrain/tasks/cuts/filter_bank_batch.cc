#include "fairtrain/tasks/cuts/filter_bank_batch.h"

#include <algorithm>

#include "fairtrain/core/upload.h"

namespace fairtrain::tasks {

Padded pad_filter_banks(std::span<const data::FilterBanks> rows, at::Device device) {
  Padded padded;
  for (const data::FilterBanks& row : rows) padded.lengths.push_back(data::frames_in(row));
  padded.values = staging_tensor(
      {std::ssize(rows), std::ranges::max(padded.lengths), audio::KaldiFilterBank::kBins},
      at::kFloat, device);
  auto* next = padded.values.data_ptr<float>();
  for (const data::FilterBanks& row : rows) {
    std::fill(std::ranges::copy(row, next).out, next + padded.values.stride(0),
              audio::KaldiFilterBank::kSilence);
    next += padded.values.stride(0);
  }
  return padded;
}

}  // namespace fairtrain::tasks
