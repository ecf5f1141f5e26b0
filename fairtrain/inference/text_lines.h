#pragma once

#include <functional>
#include <string>

#include "fairtrain/data/batching.h"
#include "fairtrain/inference/line_answers.h"
#include "fairtrain/inference/line_encoder.h"

namespace fairtrain::inference {

/// Answers a file of raw text line for line, in flat memory.
struct TextLines {
  std::string file;  ///< "-" for standard input.
  data::BatchLimits limits;
  int64_t buffer_size = 1;  ///< So many lines are read, sorted by length and answered together.
  bool json = false;
  bool to_terminal = false;

  /// Hands `print` a line for each line. A blank one gets a blank answer. Throws UserError.
  void run(LineEncoder& encoder, const Answerer& answer,
           const std::function<void(std::string_view)>& print) const;
};

}  // namespace fairtrain::inference
