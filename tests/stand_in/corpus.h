#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/support/files.h"

namespace fairtrain::stand_in {

/// Writes a subset of noise with random labels of every kind that a task reads: letters (ltr), a
/// second alphabet, and a unit (km) for every 20 samples.
void write_corpus(const testing::TempFolder& folder, const std::string& subset,
                  const std::vector<int64_t>& lengths, int64_t samples_per_letter);

}  // namespace fairtrain::stand_in
