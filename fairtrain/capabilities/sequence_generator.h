#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "fairtrain/core/pass.h"

namespace fairtrain {

/// A decoder's state while it generates. It has the same number of rows for each sentence.
class Decoding {
 public:
  virtual ~Decoding() = default;

  /// The logits of each row's next token, [rows, symbols]. A row continues the row `parents[row]`
  /// of the last step, which is of the same sentence, with `tokens[row]`.
  virtual at::Tensor next_logits(const std::vector<int64_t>& parents,
                                 const std::vector<int64_t>& tokens) = 0;
  /// Goes on with just these sentences, numbered anew in this order.
  virtual void keep(const std::vector<int64_t>& sentences) = 0;
};

/// The capability of writing a sequence one token at a time.
class SequenceGenerator {
 public:
  static constexpr std::string_view kAbility = "generate text";

  virtual ~SequenceGenerator() = default;
  /// The most tokens in a sequence, with its end symbol.
  virtual int64_t longest_output() const = 0;

  /// What a search's `max_len_a` multiplies for each of the batch's utterances. In fairseq that is
  /// the padded source's second dimension.
  virtual int64_t source_length(const Batch& batch) const = 0;
  /// Encodes the pass's utterances, and gives each `beam` rows. Call it without gradients.
  virtual std::unique_ptr<Decoding> begin_decoding(const Pass& pass, int64_t beam) const = 0;
};

}  // namespace fairtrain
