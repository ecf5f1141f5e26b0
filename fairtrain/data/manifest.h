#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fairtrain::data {

/// A fairseq audio manifest: a root folder, then `path<TAB>samples` for each utterance. Rows are
/// numbered from 0. A row costs its path and 16 bytes.
class Manifest {
 public:
  /// A relative root is tried against the manifest's folder, then the working directory. Opens no
  /// audio. Throws UserError.
  static Manifest read(const std::filesystem::path& tsv);

  int64_t size() const { return std::ssize(samples_); }

  std::filesystem::path audio_path(int64_t row) const;

  /// As the manifest states it, or after `audit` the length that audio::load gives.
  int64_t samples(int64_t row) const { return samples_.at(row); }

  /// The same for every row.
  std::span<const int64_t> all_samples() const { return samples_; }

  /// "FILE:LINE", for messages.
  std::string where(int64_t row) const;

  const std::filesystem::path& file() const { return file_; }

  /// Probes every file, with several threads, and replaces each length by the true one at
  /// `sample_rate`. Logs one notice if any file needs converting or has its length mis-stated.
  /// Throws one UserError that counts the unreadable files and lists the first of them.
  void audit(int64_t sample_rate);

 private:
  Manifest() = default;

  void add_row(std::string_view line);
  std::string_view name(int64_t row) const;
  std::filesystem::path find_root(std::string_view stated) const;

  std::filesystem::path file_;
  std::filesystem::path root_;
  std::string names_;                   ///< Every row's path, end to end.
  std::vector<size_t> name_bounds_{0};  ///< Row r's path lies between entries r and r + 1.
  std::vector<int64_t> samples_;
};

/// The transcripts of a `.ltr` or `.wrd` file, trimmed, one for each row of `manifest`. Throws
/// UserError if the counts differ. Blank lines beyond the last row are ignored.
std::vector<std::string> read_labels(const std::filesystem::path& file, const Manifest& manifest);

}  // namespace fairtrain::data
