#include "fairtrain/prepare/sources/archive.h"

#include <algorithm>
#include <cctype>
#include <regex>

#include <archive.h>
#include <archive_entry.h>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/limits.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;

constexpr size_t kArchiveBlockBytes = size_t{1} << 16U;

/// The ASCII letters and digits of a name that came from a file, so that it is safe as a path.
std::string safe_name(std::string name) {
  name.resize(std::min<size_t>(name.size(), 80));
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; }, '_');
  return name;
}

/// fairtrain goes by the content, but fairseq by the extension.
std::string extension_for(std::string_view bytes, const fs::path& name) {
  if (bytes.starts_with("RIFF")) return ".wav";
  if (bytes.starts_with("fLaC")) return ".flac";
  if (audio::has_audio_extension(name)) return name.extension();
  return bytes.starts_with("OggS") ? ".ogg" : ".audio";
}

void write_unless_there(const fs::path& file, std::string_view bytes) {
  if (is_file(file) && fs::file_size(file) == bytes.size()) return;
  make_folders(file.parent_path());
  write_file(file, bytes);
}

}  // namespace

Archive::Archive(fs::path file, Kind kind)
    : file_(std::move(file)),
      handle_(archive_read_new(), archive_read_free),
      block_(kArchiveBlockBytes, '\0') {
  // For some of its other filters libarchive would run a program.
  for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                             archive_read_support_filter_xz, archive_read_support_filter_zstd}) {
    support(handle_.get());
  }
  (kind == Kind::kTar ? archive_read_support_format_tar
                      : archive_read_support_format_raw)(handle_.get());
  if (archive_read_open_filename(handle_.get(), file_.c_str(), kArchiveBlockBytes) != ARCHIVE_OK) {
    fail();
  }
}

void Archive::fail() const {
  const char* reason = archive_error_string(handle_.get());
  throw UserError(
      {.what = fmt::format("cannot read the archive: {}", reason != nullptr ? reason : "damaged"),
       .where = file_.string(),
       .fix = "check its path, or download it again"});
}

std::optional<std::string> Archive::next_member() {
  for (archive_entry* entry = nullptr;;) {
    const int status = archive_read_next_header(handle_.get(), &entry);
    if (status == ARCHIVE_EOF) return std::nullopt;
    // A name outside ASCII gets a warning.
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail();
    const char* name = archive_entry_pathname(entry);
    if (name == nullptr) name = archive_entry_pathname_utf8(entry);
    if (archive_entry_filetype(entry) == AE_IFREG) return name != nullptr ? name : "";
  }
}

std::string_view Archive::next_block() {
  const la_ssize_t count = archive_read_data(handle_.get(), block_.data(), block_.size());
  if (count < 0) fail();
  return std::string_view(block_).substr(0, count);
}

std::string Archive::content(size_t most_megabytes) {
  std::string bytes;
  for (std::string_view block; !(block = next_block()).empty(); bytes += block) {
    if (bytes.size() + block.size() <= most_megabytes << 20U) continue;
    throw UserError({.what = fmt::format("a file in the archive has over {} MB", most_megabytes),
                     .where = file_.string(),
                     .fix = "unpack the archive, and name its folder as the source"});
  }
  return bytes;
}

void for_each_compressed_entry(
    const fs::path& file, const std::function<void(std::string_view, const std::string&)>& visit) {
  Archive compressed(file, Archive::Kind::kOneFile);
  if (!compressed.next_member()) return;
  std::string line;
  int64_t number = 1;
  const auto where = [&] { return fmt::format("{}:{}", file.string(), number); };
  const auto end_line = [&] {
    if (!trim(line).empty()) visit(trim(line), where());
    line.clear();
    ++number;
  };
  for (std::string_view block; !(block = compressed.next_block()).empty();) {
    for (size_t end = 0; (end = block.find('\n')) != block.npos; block.remove_prefix(end + 1)) {
      line += block.substr(0, end);
      end_line();
    }
    line += block;
    if (line.size() > config::kMaxBytes) {
      throw UserError({.what = fmt::format("a line has over {} MB", config::kMaxMegabytes),
                       .where = where(),
                       .fix = "write one JSON object per line"});
    }
  }
  end_line();
}

fs::path unpack_recording(std::string_view bytes, const fs::path& name, const fs::path& shard,
                          const fs::path& folder) {
  fs::path file = fs::absolute(folder) / safe_name(shard.stem()) /
                  fmt::format("{}-{:016x}{}", name.empty() ? "row" : safe_name(name.stem()),
                              std::hash<std::string_view>()(bytes), extension_for(bytes, name));
  write_unless_there(file, bytes);
  return file;
}

void unpack_all_recordings(const fs::path& tar, const fs::path& folder) {
  const fs::path own = folder / fmt::format("{}-{}", safe_name(tar.stem()), fs::file_size(tar));
  Archive archive(tar, Archive::Kind::kTar);
  while (const std::optional<std::string> member = archive.next_member()) {
    // From the root, ".." leads nowhere.
    const fs::path name = ("/" / fs::path(*member)).lexically_normal().relative_path();
    if (!audio::has_audio_extension(name)) continue;
    write_unless_there(own / name, archive.content(kMostRecordingMegabytes));
  }
}

std::optional<fs::path> data_folder_of(const fs::path& file) {
  static const std::regex has_hash("-[0-9a-f]{16}[./]");
  const std::string& path = file.native();
  std::smatch hash;
  if (path.find("/audio/") == path.npos || !std::regex_search(path, hash, has_hash))
    return std::nullopt;
  const size_t audio = path.rfind("/audio/", hash.position());
  return audio != path.npos ? std::optional(path.substr(0, audio)) : std::nullopt;
}

}  // namespace fairtrain::prepare
