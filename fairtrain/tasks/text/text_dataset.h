#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "fairtrain/core/task.h"

namespace fairtrain::tasks {

using TokenRow = std::vector<int64_t>;

/// The rows as one stream of a batch that is bound for `device`.
Padded pad_tokens(const std::vector<TokenRow>& rows, at::Device device);

/// Sentences, batched as fairseq batches them: every epoch has the same batches, and NumPy's
/// shuffle orders them.
class TextDataset : public Dataset {
 public:
  const std::vector<int64_t>& ids() const override { return ids_; }
  std::span<const int64_t> sizes() const override { return sizes_; }
  WorkUnit unit() const override;
  std::vector<data::Microbatch> plan_epoch(const EpochRequest& request) const override;
  bool plans_as_fairseq() const override { return true; }
  std::string describe_files(const std::string& subset) const override {
    return "the binarized subset " + subset;
  }

  /// The rows that an epoch may have, in the order in which they are cut into batches.
  virtual std::vector<int64_t> batching_order(int64_t seed, int64_t epoch) const = 0;

 protected:
  /// What becomes of rows that the model has no positions for.
  struct LengthRule {
    std::string subset;
    bool skips;          ///< Otherwise such a row is an error.
    std::string limit;   ///< Such as "task.max_positions=512".
    std::string remedy;  ///< What the user can do, other than skip them.
  };

  /// Sets sizes() and ids(). Throws UserError.
  void keep_rows(std::vector<int64_t> sizes, const std::function<bool(int64_t id)>& fits,
                 const LengthRule& rule);

  std::vector<int64_t> ids_;
  std::vector<int64_t> sizes_;
};

/// One dataset whose epochs take the shards in turn.
std::unique_ptr<TextDataset> alternate_by_epoch(std::vector<std::unique_ptr<TextDataset>> shards);

}  // namespace fairtrain::tasks
