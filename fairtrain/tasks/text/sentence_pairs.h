#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "fairtrain/tasks/text/text_dataset.h"
#include "fairtrain/tasks/text/token_rows.h"

namespace fairtrain::tasks {

struct Languages {
  std::string source;
  std::string target;

  /// Fills in those that are empty, from the names of the folder's files. Throws UserError.
  Languages completed_from(const std::filesystem::path& folder) const;
  /// Reads dict.SOURCE.txt and dict.TARGET.txt. Throws UserError.
  Dictionaries read_dictionaries(const std::filesystem::path& folder) const;
};

/// Sources with their targets, from SUBSET.SOURCE-TARGET.LANGUAGE.bin. A batch has its longest
/// source first.
class SentencePairs : public TextDataset {
 public:
  struct Settings {
    std::filesystem::path folder;
    Languages languages;
    std::string subset;
    int64_t max_source_positions;
    int64_t max_target_positions;
    bool truncates_source = false;
    bool skips_long = false;
    bool training = false;  ///< Then SUBSET1, SUBSET2 and so on are read too.
    int64_t primary_repeats = 1;
    bool needs_targets = true;
    int64_t checked_bytes = data::TokenFile::kCheckedBytes;
  };

  /// Throws UserError.
  SentencePairs(Settings settings, const Dictionaries& dictionaries);

  bool has_targets() const { return targets_.has_value(); }
  TokenRow source(int64_t id) const;
  TokenRow target(int64_t id) const { return targets_->row(id); }

  std::vector<int64_t> batching_order(int64_t seed, int64_t epoch) const override;
  BatchShape shape(std::span<const int64_t> ids) const override;
  Batch collate(std::span<const int64_t> ids, RandomKey key, at::Device device) const override;
  std::string describe(int64_t id) const override { return sources_.describe(id); }
  uint64_t label_digest(int64_t id) const override;
  uint64_t fingerprint() const override;

 private:
  TokenRows::Request request(const std::string& language, int64_t symbols) const;
  int64_t source_length(int64_t id) const;
  /// The length that fairseq batches by. With truncation it counts an uncut source one too long.
  int64_t source_size(int64_t id) const;
  int64_t target_size(int64_t id) const { return targets_ ? targets_->length(id) : 0; }

  Settings settings_;
  TokenRows sources_;
  std::optional<TokenRows> targets_;
};

}  // namespace fairtrain::tasks
