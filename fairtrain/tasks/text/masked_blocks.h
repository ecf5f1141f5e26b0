#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fairtrain/data/token_blocks.h"
#include "fairtrain/tasks/text/text_dataset.h"
#include "fairtrain/tasks/text/token_rows.h"

namespace fairtrain::tasks {

/// Which of a block's tokens are predicted, and what the model sees in their place.
struct TokenMasking {
  double probability;
  double left_unmasked;  ///< The share of the chosen tokens that stay as they are.
  double made_random;    ///< The share that become any other symbol. The rest become <mask>.
};

/// Running text, cut into blocks that each begin with <s>, with some tokens masked.
class MaskedBlocks : public TextDataset {
 public:
  struct Settings {
    std::string subset;
    int64_t tokens_per_sample;
    data::BreakMode break_mode;
    TokenMasking masking;
    int64_t max_positions;
    bool skips_long;
  };

  /// `dictionary` has <mask>. Throws UserError.
  MaskedBlocks(TokenRows lines, const Settings& settings, const text::Dictionary& dictionary);

  std::vector<int64_t> batching_order(int64_t seed, int64_t epoch) const override;
  Batch collate(std::span<const int64_t> ids, RandomKey key, at::Device device) const override;
  std::string describe(int64_t id) const override {
    return lines_.describe(line_at(blocks_[id].begin));
  }
  uint64_t fingerprint() const override { return lines_.digest(); }

 private:
  int64_t line_at(int64_t token) const;
  TokenRow block(int64_t id) const;

  TokenRows lines_;
  std::vector<int64_t> line_starts_;
  std::vector<data::TokenBlock> blocks_;
  TokenMasking masking_;
  int64_t symbols_;
  int64_t mask_;
};

}  // namespace fairtrain::tasks
