#pragma once

#include <span>

#include "fairtrain/core/batch.h"
#include "fairtrain/data/cuts/cut.h"

namespace fairtrain::tasks {

/// The stream kFilterBanks, padded with silence, in host memory that suits a copy to `device`.
Padded pad_filter_banks(std::span<const data::FilterBanks> rows, at::Device device);

}  // namespace fairtrain::tasks
