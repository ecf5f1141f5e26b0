#pragma once

#include <cstdint>
#include <ostream>

#include "fairtrain/data/manifest.h"
#include "fairtrain/units/frame_features.h"

namespace fairtrain::units {

/// A manifest's audio as features. It holds a few utterances at a time.
class FeatureReader {
 public:
  /// Throws UserError if any audio is unreadable, unless that is to be skipped.
  FeatureReader(const std::filesystem::path& manifest, const FrameFeatures& features,
                at::Device device, bool skip_unreadable);

  /// The frames of utterances drawn at random, up to `most_frames`.
  at::Tensor sample(int64_t most_frames, RandomKey key) const;

  struct Labelled {
    int64_t frames = 0;
    double squared_error = 0;
    std::vector<int64_t> counts;  ///< The number of frames with each unit.
  };

  /// Writes a line for each row of the manifest: the nearest centroid of each of its frames.
  Labelled label(const at::Tensor& centroids, std::ostream& lines) const;

 private:
  /// Calls `visit` with each row's features until it returns false. An unusable row has no frames.
  void read(const std::vector<int64_t>& rows,
            const std::function<bool(const at::Tensor&)>& visit) const;
  /// One row as the features' input. The batch is empty if it has no frame. Throws UserError.
  Batch load(int64_t row) const;
  std::vector<int64_t> all_rows() const;

  data::Manifest manifest_;
  const FrameFeatures& features_;
  at::Device device_;
  bool skip_unreadable_;
  int64_t frames_ = 0;  ///< Of all rows. For clips this is an estimate.
};

}  // namespace fairtrain::units
