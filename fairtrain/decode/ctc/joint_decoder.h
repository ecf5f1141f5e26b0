#pragma once

#include "fairtrain/decode/ctc/decoder.h"

namespace fairtrain::decode {

struct JointOptions {
  double second_weight = 0.5;  ///< The first alphabet's weight is 1 minus this.
  bool take_larger = false;    ///< Take the larger weighted probability, and not their sum.
  Beam beam{.hypotheses = 100};
};

/// K-wav2vec's decoder for a model with two alphabets, whose emissions lie side by side. Each is
/// searched by itself, and a sentence scores by its probability in both n-best lists, compared in
/// NFC.
class JointDecoder : public Decoder {
 public:
  JointDecoder(const text::Dictionary& first, const text::Dictionary& second,
               std::string_view post_process, const JointOptions& options);

  int64_t columns() const override { return pieces().size() + second_.columns(); }
  std::vector<Word> decode(const Emissions& emissions) const override;

 private:
  Decoder second_;
  JointOptions options_;
};

}  // namespace fairtrain::decode
