#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fairtrain/config/section.h"
#include "fairtrain/data/augmentation.h"
#include "fairtrain/data/manifest.h"
#include "fairtrain/data/mixture.h"
#include "fairtrain/tasks/audio/audio_task.h"
#include "fairtrain/tasks/row_notices.h"

namespace fairtrain::tasks {

/// Where a task's audio lies, which of its utterances to use, and how to alter them.
struct CorpusOptions {
  std::filesystem::path data;
  bool skip_unreadable = false;
  int64_t full_audit_limit = INT64_MAX;  ///< Above this many rows, only a sample is audited.
  std::optional<int64_t> shortest_kept;
  bool drop_silence = false;
  std::optional<int64_t> longest_kept;
  data::MixtureOptions mixture;
  data::AugmentOptions augment;

  /// Declares the options that every audio task has: all but `longest_kept`.
  static CorpusOptions declare(config::Section& task);

  /// Throws UserError unless `data` is a folder.
  void require_folder() const;
  /// Reads SUBSET.tsv from `data`. Throws UserError.
  data::Manifest read_manifest(const std::string& subset, Task::Purpose purpose) const;
};

/// The audio of one manifest, audited, whatever its labels.
class AudioCorpus {
 public:
  /// The fewest frames that the labels of each of these rows need; INT64_MAX for labels that are
  /// too long for the model.
  using FramesNeeded = std::function<std::vector<int64_t>(const std::vector<int64_t>& rows)>;

  /// Logs what it skips. Throws UserError.
  AudioCorpus(data::Manifest manifest, CorpusOptions options, AudioInput input,
              const FramesNeeded& frames_needed = {});

  const data::Manifest& manifest() const { return manifest_; }
  const std::vector<int64_t>& ids() const { return ids_; }
  /// The ids() whose audio the audit opened, so that their lengths are certain.
  const std::vector<int64_t>& measured_ids() const { return measured_ids_; }
  std::string describe(int64_t id) const;

  /// An utterance's audio at its true length, or nothing if it must be skipped after all.
  std::optional<std::vector<float>> read(int64_t id, int64_t frames_needed = 0) const;

  /// A hash of the utterances in use, and of each one's `label_hash`.
  uint64_t fingerprint(const std::function<uint64_t(int64_t id)>& label_hash) const;

  /// Logs a notice about an utterance: once for each utterance, and for at most 100 of them.
  void mention_once(int64_t id, const std::string& what) const;

 private:
  /// Why an utterance cannot be used, or nothing.
  std::string_view objection(int64_t samples, int64_t frames_needed) const;

  data::Manifest manifest_;
  CorpusOptions options_;
  AudioInput input_;
  std::vector<int64_t> ids_;
  std::vector<int64_t> measured_ids_;
  mutable RowNotices notices_;
};

}  // namespace fairtrain::tasks
