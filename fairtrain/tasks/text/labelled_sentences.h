#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/tasks/text/text_task.h"
#include "fairtrain/tasks/text/token_rows.h"

namespace fairtrain::tasks {

/// Sentences from input0/, each perhaps with a second from input1/, and their labels from label/.
class LabelledSentences : public TextDataset {
 public:
  /// What becomes of a row with too many tokens.
  enum class Shortening { kNone, kTruncate, kRandomCrop };

  struct Settings {
    std::filesystem::path folder;
    std::string subset;
    ClassificationHead head;
    TextFormat format;
    Shortening shortening;
    bool shuffles;
    bool training;
    bool skips_long;
  };

  /// Throws UserError.
  LabelledSentences(Settings settings, const Dictionaries& dictionaries);

  std::vector<int64_t> batching_order(int64_t seed, int64_t epoch) const override;
  Batch collate(std::span<const int64_t> ids, RandomKey key, at::Device device) const override;
  std::string describe(int64_t id) const override { return inputs_.front().describe(id); }
  uint64_t label_digest(int64_t id) const override;
  uint64_t fingerprint() const override;

 private:
  TokenRows read_rows(const char* part, int64_t symbols) const;
  void read_classes(const text::Dictionary& labels);
  void read_numbers();
  /// The token that goes before one of a row's sentences, if any does.
  std::optional<int64_t> token_before(size_t input) const;

  Settings settings_;
  std::vector<TokenRows> inputs_;
  int64_t label_width_;
  std::vector<float> labels_;  ///< For each row its class, or its `label_width_` numbers.
};

}  // namespace fairtrain::tasks
