#pragma once

#include <functional>
#include <string>

#include "fairtrain/data/batching.h"
#include "fairtrain/inference/line_answers.h"
#include "fairtrain/inference/line_encoder.h"

namespace fairtrain::inference {

/// An answer for each line, in their order. Lines of like length share a batch, and one without
/// tokens gets an empty text.
std::vector<config::Value> answer_in_batches(std::vector<tasks::TokenRow> lines,
                                             const Answerer& answer,
                                             const data::BatchLimits& limits);

/// Answers a file of raw text line for line, in flat memory.
struct TextLines {
  std::string file;  ///< "-" for standard input.
  data::BatchLimits limits;
  int64_t buffer_size = 1;  ///< So many lines are read, sorted by length and answered together.
  bool json = false;
  bool to_terminal = false;

  /// Hands `print` a line for each line. A blank one gets a blank answer. Throws UserError.
  void run(LineEncoder encoder, const Answerer& answer,
           const std::function<void(std::string_view)>& print) const;
};

}  // namespace fairtrain::inference
