#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct archive;  // NOLINT(readability-identifier-naming)

namespace fairtrain::prepare {

/// The most that one recording in an archive may have.
inline constexpr size_t kMostRecordingMegabytes = 2048;

/// A tar file or a single compressed file, read once from its start. Every member throws UserError.
class Archive {
 public:
  enum class Kind { kTar, kOneFile };

  Archive(std::filesystem::path file, Kind kind);

  /// Moves to the next regular file, and returns its name. Nothing at the end.
  std::optional<std::string> next_member();

  /// The member's next bytes, valid until the next call. Empty at its end.
  std::string_view next_block();

  /// The rest of the member, which must have at most `most_megabytes`.
  std::string content(size_t most_megabytes);

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path file_;
  std::unique_ptr<::archive, int (*)(::archive*)> handle_;
  std::string block_;
};

/// for_each_entry(), for a compressed file.
void for_each_compressed_entry(
    const std::filesystem::path& file,
    const std::function<void(std::string_view, const std::string&)>& visit);

/// Writes a recording that lay inside `shard` under `folder`, as it is, and returns its absolute
/// path. `name` is what the shard calls it, and may be empty. The file is named by its content too,
/// so it replaces none that another manifest lists. Throws RunError.
std::filesystem::path unpack_recording(std::string_view bytes, const std::filesystem::path& name,
                                       const std::filesystem::path& shard,
                                       const std::filesystem::path& folder);

/// Writes all recordings of a tar file under `folder`, with their own names and subfolders. Throws
/// UserError or RunError.
void unpack_all_recordings(const std::filesystem::path& tar, const std::filesystem::path& folder);

/// If `file` is named like a segment, a copy or an unpacked recording that fairtrain-prepare wrote,
/// the data folder that it belongs to.
std::optional<std::filesystem::path> data_folder_of(const std::filesystem::path& file);

}  // namespace fairtrain::prepare
