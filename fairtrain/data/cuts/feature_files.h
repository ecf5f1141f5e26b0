#pragma once

#include <string_view>

#include "fairtrain/data/cuts/cut.h"

/// Reads lhotse's stores of features. Any thread may call these functions, which throw UserError.
namespace fairtrain::data {

/// `frames` frames of a lilcom_chunky, lilcom_files or numpy_files store; fewer where it ends.
FilterBanks read_stored_features(const StoredFeatures& stored, int64_t frames);

/// The values of a matrix that lilcom compressed, row by row. It must have `columns` columns.
std::vector<float> decompress_lilcom(std::string_view bytes, int64_t columns);

}  // namespace fairtrain::data
