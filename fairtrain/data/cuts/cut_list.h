#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "fairtrain/data/cuts/cut.h"

namespace fairtrain::data {

/// The cuts of one manifest, by row. Any thread may use it. Every function throws UserError.
class CutList {
 public:
  /// Reads lhotse's JSON lines, gzipped or not. A .tsv is read as one of fairtrain's own manifests,
  /// and with `transcribed` so is the .wrd beside it. With `skip_unreadable`, a bad file throws
  /// only when it is read.
  static std::unique_ptr<CutList> read(const std::filesystem::path& file, bool transcribed,
                                       bool skip_unreadable = false);

  virtual ~CutList() = default;

  virtual int64_t size() const = 0;
  virtual Cut at(int64_t row) const = 0;
  /// "FILE:LINE", for messages.
  virtual std::string where(int64_t row) const = 0;
  /// Calls `visit(cut, row)` for each row, from several threads.
  virtual void for_each(const std::function<void(const Cut&, int64_t)>& visit) const = 0;

  /// read_filter_banks() of `cut`, which is at(row), with the row in any error.
  FilterBanks filter_banks(const Cut& cut, int64_t row, bool from_audio) const;
};

/// The manifest that `name` stands for in `folder`: NAME.tsv, NAME.jsonl.gz, NAME.jsonl, the one
/// *cuts_NAME.jsonl.gz, or a file of that very name there or in the working directory. Throws
/// UserError if several match.
std::optional<std::filesystem::path> find_cut_list(const std::filesystem::path& folder,
                                                   const std::string& name);

/// Whether the folder has files that are named like lhotse's manifests.
bool has_lhotse_manifests(const std::filesystem::path& folder);

/// The error for a `name` that find_cut_list() does not find. `option` is how the user gave it.
[[noreturn]] void refuse_cut_list(const std::filesystem::path& folder, const std::string& name,
                                  std::string_view option);

}  // namespace fairtrain::data
