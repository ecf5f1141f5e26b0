#pragma once

#include <optional>

#include "fairtrain/capabilities/transducer.h"
#include "fairtrain/core/task.h"
#include "fairtrain/data/cuts/cut_list.h"
#include "fairtrain/data/cuts/cut_noise.h"
#include "fairtrain/tasks/cuts/cut_options.h"
#include "fairtrain/tasks/row_notices.h"
#include "fairtrain/text/pieces.h"

namespace fairtrain::tasks {

/// The cuts of a subset, which may be several manifests. Ids count through their rows in turn.
class CutDataset : public Dataset {
 public:
  /// Logs what it skips. `tokens` and `model` must outlive it. Throws UserError.
  CutDataset(const std::string& subset, Task::Purpose purpose, CutOptions options,
             text::PieceModel pieces, const text::Dictionary& tokens, const Transducer& model);

  const std::vector<int64_t>& ids() const override { return ids_; }
  WorkUnit unit() const override;
  std::span<const int64_t> sizes() const override { return frames_; }
  BatchShape shape(std::span<const int64_t> ids) const override;
  std::vector<data::Microbatch> plan_epoch(const EpochRequest& request) const override;
  Batch collate(std::span<const int64_t> ids, RandomKey key, at::Device device) const override;
  std::string describe(int64_t id) const override;
  std::string describe_files(const std::string& subset) const override {
    return "the cuts of '" + subset + "'";
  }
  uint64_t label_digest(int64_t id) const override { return label_hashes_[id]; }
  uint64_t fingerprint() const override;

 private:
  struct Place {
    const data::CutList& list;
    int64_t row;
  };

  void add_manifest(const std::filesystem::path& file);
  /// Reads some cuts from all over the subset, so that a wrong path shows before training.
  void try_reading() const;
  Place locate(int64_t id) const;
  std::vector<int32_t> encode(const data::Cut& cut) const;
  /// The frames that the model reads; nothing if the cut is to be skipped.
  std::optional<data::FilterBanks> read(const data::Cut& cut, int64_t id) const;

  CutOptions options_;
  bool training_;
  text::PieceModel pieces_;
  const text::Dictionary& tokens_;
  const Transducer& model_;
  std::optional<data::CutNoise> noise_;
  std::vector<std::unique_ptr<data::CutList>> lists_;
  std::vector<int64_t> first_ids_;
  std::vector<int64_t> ids_;
  // By id:
  std::vector<int64_t> frames_;
  std::vector<int64_t> samples_;  ///< Batches are cut by these, as lhotse cuts them by seconds.
  std::vector<int32_t> token_counts_;
  std::vector<uint32_t> label_hashes_;
  mutable RowNotices notices_;
};

}  // namespace fairtrain::tasks
