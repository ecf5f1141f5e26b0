#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "fairtrain/base/descriptor.h"
#include "fairtrain/base/lines.h"

namespace fairtrain {

/// Whether `path` is, or links to, a regular file. False also where that cannot be told.
bool is_file(const std::filesystem::path& path);

/// Every file under `folder` that is not hidden, sorted. Follows links. Throws UserError.
std::vector<std::filesystem::path> files_under(const std::filesystem::path& folder);

/// Calls `visit` with one block of the file after another, and reports progress to pulse::beat().
/// Throws UserError if the file cannot be read.
void read_blocks(const std::filesystem::path& file,
                 const std::function<void(std::string_view)>& visit);

/// The file's bytes. Throws UserError if it cannot be read.
std::string read_file(const std::filesystem::path& file);

/// A hash of the file's bytes, comparable only within one build. Throws UserError if it cannot be
/// read.
uint64_t digest_of_file(const std::filesystem::path& file);

/// Whether both are regular files, and have the same bytes.
bool same_bytes(const std::filesystem::path& one, const std::filesystem::path& other);

/// The folder with bin, lib and share, in which this code's program or library lies.
std::filesystem::path installation_folder();

/// The path of a file or folder that ships with the programs, such as "sample".
std::filesystem::path bundled_path(std::string_view name);

/// Creates `folder` and its parents. Throws UserError if that is not possible.
void make_folders(const std::filesystem::path& folder);

/// Makes a file's contents, or a folder's names, survive a power cut. Throws RunError.
void sync_to_disk(const std::filesystem::path& path);

/// Calls `write` with a temporary path beside `file`, then syncs what it wrote and renames it.
/// Whenever the process dies, `file` is the old one or the new one, whole. If `write` throws,
/// nothing is left behind.
void write_atomically(const std::filesystem::path& file,
                      const std::function<void(const std::filesystem::path&)>& write);

/// Atomically replaces `file`. Throws RunError on failure.
void write_file(const std::filesystem::path& file, std::string_view content);

/// Atomically makes a copy that no later write to `from` changes: a reflink where possible. Throws
/// RunError.
void copy_atomically(const std::filesystem::path& from, const std::filesystem::path& to);

/// Atomically gives an existing file a second name: a hard link where possible, else a copy.
void link_or_copy(const std::filesystem::path& from, const std::filesystem::path& to);

/// A file that only grows. Each append reaches the operating system at once.
class AppendFile {
 public:
  explicit AppendFile(std::filesystem::path file);
  AppendFile(AppendFile&&) noexcept = default;
  AppendFile& operator=(AppendFile&&) = delete;
  ~AppendFile();

  /// Throws RunError on failure.
  void append(std::string_view text);

 private:
  std::filesystem::path file_;
  Descriptor descriptor_;
};

}  // namespace fairtrain
