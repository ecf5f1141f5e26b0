#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/tasks/audio/audio_corpus.h"

namespace fairtrain::tasks {

/// The audio of a subset, which may be several corpora. Ids count through their rows, one corpus
/// after the other. A subclass opens the corpora, and adds the labels.
class AudioDataset : public Dataset {
 public:
  const std::vector<int64_t>& ids() const final { return ids_; }
  WorkUnit unit() const final { return audio_seconds(input_.sample_rate); }
  std::span<const int64_t> sizes() const final { return sizes_; }
  BatchShape shape(std::span<const int64_t> ids) const final;
  std::vector<data::Microbatch> plan_epoch(const EpochRequest& request) const final;
  std::vector<data::Microbatch> batch_anew(const EpochRequest& rest, RandomKey key) const final;
  std::string describe(int64_t id) const final;
  uint64_t label_digest(int64_t id) const final { return label_hash(locate(id)); }
  uint64_t fingerprint() const final;

 protected:
  struct Place {
    size_t corpus;
    int64_t row;
  };

  /// No size exceeds `crop_size`. Throws UserError.
  AudioDataset(const std::string& subset, Task::Purpose purpose, CorpusOptions options,
               AudioInput input, std::optional<int64_t> crop_size = {});

  /// The corpora's names. The subclass calls add_corpus() for each in turn.
  const std::vector<std::string>& names() const { return mixture_.names(); }
  const AudioCorpus& add_corpus(data::Manifest manifest,
                                const AudioCorpus::FramesNeeded& frames_needed = {});

  Place locate(int64_t id) const;
  const AudioCorpus& corpus(size_t index) const { return corpora_[index]; }

  /// An utterance as the model takes it, augmented as `key` decides. Nothing if it must be skipped.
  std::optional<std::vector<float>> read(int64_t id, RandomKey key,
                                         int64_t frames_needed = 0) const;

 private:
  virtual uint64_t label_hash(Place place) const = 0;

  int64_t size_at_speed(int64_t id, double speed) const;
  /// The utterances of an epoch, with repeats.
  std::vector<int64_t> draw(const EpochRequest& request) const;
  std::vector<int64_t> count_draws(const std::vector<std::vector<int64_t>>& ids_by_corpus) const;
  void announce_shares() const;

  CorpusOptions options_;
  AudioInput input_;
  int64_t crop_size_;
  data::Mixture mixture_;
  data::Augmenter augmenter_;
  std::deque<AudioCorpus> corpora_;
  std::vector<int64_t> first_ids_;
  std::vector<int64_t> ids_;
  std::vector<int64_t> sizes_;
};

}  // namespace fairtrain::tasks
