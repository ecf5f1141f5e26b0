#pragma once

#include "fairtrain/config/section.h"

namespace fairtrain::criteria {

/// Declares optimization.sentence_avg.
inline bool declare_sentence_average(const config::Reader& reader) {
  return reader.section("optimization")
      .option("sentence_avg", false,
              "Divide the loss by the utterances or sentences, not by their symbols.");
}

}  // namespace fairtrain::criteria
