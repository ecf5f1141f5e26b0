#pragma once

#include <optional>

#include "fairtrain/core/task.h"
#include "fairtrain/data/clips/clip.h"
#include "fairtrain/data/transcripts.h"
#include "fairtrain/tasks/clips/clip_options.h"
#include "fairtrain/tasks/row_notices.h"

namespace fairtrain::tasks {

/// One subset's clips, audited, with their transcripts or their frames' units.
class ClipDataset : public Dataset {
 public:
  struct Settings {
    ClipOptions options;
    data::ClipFormat format;
    std::string subset;
    std::string_view subset_option;  ///< The option that names the subset, for messages.
    Dictionaries dictionaries;
    std::optional<text::PieceModel> pieces;
    std::optional<int64_t> longest_target;  ///< The most tokens that the model's decoder takes.
    bool for_training = false;
    /// The labels are only references to compare with, so any symbols and any length will do.
    bool only_scored = false;
  };

  /// Logs what it skips. Throws UserError.
  explicit ClipDataset(Settings settings);

  const std::vector<int64_t>& ids() const override { return ids_; }
  WorkUnit unit() const override;
  std::span<const int64_t> sizes() const override { return sizes_; }
  BatchShape shape(std::span<const int64_t> ids) const override;
  Batch collate(std::span<const int64_t> ids, RandomKey key, at::Device device) const override;
  std::string describe(int64_t id) const override;
  std::string describe_files(const std::string& subset) const override;
  uint64_t label_digest(int64_t id) const override;
  uint64_t fingerprint() const override;

  const data::Manifest& manifest() const { return manifest_; }

 private:
  using Labels = std::vector<std::vector<int32_t>>;  ///< A row for each clip of a batch.

  /// Removes from ids() those that `unwanted` accepts, and logs them.
  void skip(std::string_view reason, const std::function<bool(int64_t id)>& unwanted);
  void audit_transcripts();
  void audit_frame_labels(const std::vector<std::filesystem::path>& files);
  bool labels_fit(int64_t labels, int64_t frames) const;
  std::optional<data::Clip> read(int64_t id, RandomKey key) const;

  Settings settings_;
  data::Manifest manifest_;
  data::NoiseMixer noise_;
  std::vector<data::Transcripts> labels_;
  std::vector<int64_t> ids_;
  std::vector<int64_t> frames_;  ///< By id, as are the next two.
  std::vector<int64_t> sizes_;
  std::vector<int32_t> target_sizes_;
  mutable RowNotices notices_;
};

}  // namespace fairtrain::tasks
