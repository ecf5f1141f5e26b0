#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/support/files.h"

namespace fairtrain::stand_in {

/// Writes a subset of noise with random labels of every kind that a task reads: letters (ltr), a
/// second alphabet, and units (km).
void write_corpus(const testing::TempFolder& folder, const std::string& subset,
                  const std::vector<int64_t>& lengths, int64_t samples_per_letter,
                  int64_t samples_per_unit = 20);

/// Writes a subset of clips of noise, 24x24 pixels, with letters (ltr), words (wrd) and their
/// pieces.model, and a unit (km) for each frame.
void write_clips(const testing::TempFolder& folder, const std::string& subset,
                 const std::vector<int64_t>& frames);

}  // namespace fairtrain::stand_in
