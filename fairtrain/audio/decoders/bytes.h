#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace fairtrain::audio {

inline constexpr std::string_view kCopyAgain =
    "copy or convert it again from its source, or leave it out";

/// A file or a Slice, open for reading. Decoders get their input from here alone, so they read both
/// alike, and never see a path that they could follow.
class Bytes {
 public:
  /// Throws UserError if the file is missing or empty. Messages call its content `medium`.
  explicit Bytes(const std::filesystem::path& file, std::string_view medium = "audio");

  std::string_view medium() const { return medium_; }

  int64_t size() const { return size_; }
  int64_t position() const { return position_; }

  /// As lseek: returns the new position, or -1.
  int64_t seek(int64_t offset, int whence = SEEK_SET);

  /// Returns how many bytes were read, which is less than `count` at the end.
  int64_t read(void* buffer, int64_t count);

  /// Up to `count` bytes from `offset` on. The position stays.
  std::string peek(int64_t offset, int64_t count);

  const std::filesystem::path& name() const { return name_; }

  /// The name's extension in lower case, with its dot.
  std::string extension() const;

  /// Throws a UserError that names the file.
  [[noreturn]] void fail(std::string what, std::string_view fix = kCopyAgain) const;

 private:
  void open_file(const std::filesystem::path& file);

  std::filesystem::path name_;
  std::string_view medium_;
  std::unique_ptr<FILE, int (*)(FILE*)> stream_{nullptr, std::fclose};
  int64_t start_ = 0;  ///< The offset of a slice in its file.
  int64_t size_ = 0;
  int64_t position_ = 0;
  int64_t stream_position_ = 0;  ///< Where `stream_` stands in the whole file.
};

}  // namespace fairtrain::audio
