#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/base/error.h"
#include "fairtrain/data/line_file.h"

namespace fairtrain::data {

struct AuditRules {
  /// If a manifest has more rows than this, only a sample of them is audited.
  int64_t full_limit = INT64_MAX;
  bool skip_unreadable = false;
  /// How the user asks to skip unreadable files, if there is a way.
  std::string_view skip_option;
};

/// The rows that an audit checked, and those that it could not read, in ascending order.
struct Audit {
  std::vector<int64_t> checked;
  std::vector<int64_t> unreadable;
};

/// A fairseq audio manifest: a root folder, then `path<TAB>samples` for each utterance. Rows are
/// numbered from 0. A large manifest takes 20 bytes of memory per row. In AV-HuBERT's manifests a
/// row is a clip: its name, its video, its audio, its frames and its samples.
class Manifest {
 public:
  /// A relative root is tried against the manifest's folder, then the working directory. Opens no
  /// audio. Throws UserError.
  static Manifest read(const std::filesystem::path& tsv);

  int64_t size() const { return std::ssize(samples_); }

  /// Empty for a clip that has no sound.
  std::filesystem::path audio_path(int64_t row) const;

  /// Whether the rows are clips.
  bool lists_clips() const { return !frames_.empty(); }
  std::string clip_name(int64_t row) const;
  /// If the rows are not clips, this is the audio's path.
  std::filesystem::path video_path(int64_t row) const;
  /// Each clip's number of video frames, as the manifest states it.
  std::span<const int64_t> all_frames() const { return frames_; }

  /// A row's length in samples, as the manifest states it. After audit() it is at the model's
  /// sample rate: measured if the row was checked, and otherwise converted from the stated length.
  int64_t samples(int64_t row) const { return samples_.at(row); }

  /// samples() of every row.
  std::span<const int64_t> all_samples() const { return samples_; }

  /// "FILE:LINE", for messages.
  std::string where(int64_t row) const;

  const std::filesystem::path& file() const { return file_; }

  /// A hash of the audio files' names, whichever folders they lie in.
  uint64_t names_digest() const { return names_digest_; }

  /// Probes the files, with several threads, and replaces each length by the true one at
  /// `sample_rate`. Probing a sample of the rows suffices only if it shows that the stated lengths
  /// are fit for batching. Logs one notice if any file needs converting or has its length
  /// mis-stated. Unless they are to be skipped, throws one UserError that lists the unreadable
  /// files.
  Audit audit(int64_t sample_rate, const AuditRules& rules = {});

 private:
  Manifest() = default;

  void add_row(std::string_view line, int64_t number);
  std::string line_of(int64_t row) const { return lines_->line(first_row_line_ - 1 + row); }
  /// The path that the root applies to.
  std::string name(int64_t row) const;
  std::filesystem::path find_root_of_sound() const;
  std::filesystem::path find_root(std::string_view stated) const;

  std::filesystem::path file_;
  std::filesystem::path root_;
  std::filesystem::path root_of_sound_;
  std::optional<LineFile> lines_;
  int64_t first_row_line_ = 2;  ///< Counted from 1; later if a title stands above the root.
  std::vector<int64_t> samples_;
  std::vector<int64_t> frames_;
  uint64_t names_digest_ = 0;
};

/// FOLDER/SUBSET.tsv. If there is none, throws a UserError that lists the subsets that exist and
/// names `option` as the way to choose one.
std::filesystem::path find_manifest(const std::filesystem::path& folder, std::string_view subset,
                                    std::string_view option);

/// The rows that an audit checks: all, or of more than `full_limit` a sample that is the same on
/// every rank and in every run.
std::vector<int64_t> rows_to_audit(int64_t rows, int64_t full_limit);

/// An audit names at most this many faulty rows.
inline constexpr size_t kMostFaultsNamed = 100;

/// The closing problem of an audit that failed, which reads "FAULTY of CHECKED WHAT". `what` is
/// like "clips cannot be used". `sampled` says that further rows were not checked.
Problem sum_up_audit(const Manifest& manifest, const AuditRules& rules, size_t faulty,
                     size_t checked, bool sampled, std::string_view what);

/// A label file, with a line for each row of `manifest`. Throws UserError if the counts differ.
/// Blank lines beyond the last row are ignored.
LineFile open_labels(const std::filesystem::path& file, const Manifest& manifest);

/// As open_labels(), but reads every transcript into memory, trimmed.
std::vector<std::string> read_labels(const std::filesystem::path& file, const Manifest& manifest);

}  // namespace fairtrain::data
