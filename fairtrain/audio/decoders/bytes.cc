#include "fairtrain/audio/decoders/bytes.h"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "fairtrain/audio/slice.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/strings.h"

namespace fairtrain::audio {

Bytes::Bytes(const std::filesystem::path& file, std::string_view medium)
    : name_(file), medium_(medium) {
  if (const auto slice = parse_slice(name_)) {
    open_file(slice->file);
    if (slice->length > size_ - slice->offset) {
      fail(fmt::format("the {} bytes from offset {} lie beyond the archive's end, at {}",
                       slice->length, slice->offset, size_),
           "copy the archive again, or write the manifest anew for this one");
    }
    start_ = slice->offset;
    size_ = slice->length;
  } else {
    open_file(name_);
  }
  if (size_ == 0) fail(fmt::format("the {} file is empty", medium_));
}

void Bytes::open_file(const std::filesystem::path& file) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(file, ignored);
  const char* wanted = medium_ == "audio" ? "an audio file" : "a video";
  if (is_directory(status))
    fail(fmt::format("this is a folder, not {}", wanted), "name a file inside it");
  if (is_other(status)) {
    fail(fmt::format("this is a pipe or a device, not {}", wanted),
         fmt::format("save the {} to a file first", medium_));
  }
  stream_.reset(std::fopen(file.c_str(), "rbe"));
  if (!stream_) {
    fail(
        fmt::format("cannot open the {} file: {}", medium_, std::generic_category().message(errno)),
        "check the path and its permissions");
  }
  size_ = std::max<int64_t>(std::filesystem::file_size(file, ignored), 0);
}

int64_t Bytes::seek(int64_t offset, int whence) {
  const int64_t origin = whence == SEEK_END ? size_ : whence == SEEK_CUR ? position_ : 0;
  if (offset < -origin || offset > INT64_MAX - origin) return -1;
  return position_ = origin + offset;
}

int64_t Bytes::read(void* buffer, int64_t count) {
  count = std::min(count, size_ - position_);
  if (count <= 0) return 0;
  const int64_t place = start_ + position_;
  if (place != stream_position_ && fseeko(stream_.get(), place, SEEK_SET) != 0) return 0;
  const auto read = static_cast<int64_t>(std::fread(buffer, 1, count, stream_.get()));
  stream_position_ = place + read;
  position_ += read;
  return read;
}

std::string Bytes::peek(int64_t offset, int64_t count) {
  const int64_t before = std::exchange(position_, offset);
  std::string bytes(count, '\0');
  bytes.resize(read(bytes.data(), count));
  position_ = before;
  return bytes;
}

std::string Bytes::extension() const { return lower_case(name_.extension().native()); }

void Bytes::fail(std::string what, std::string_view fix) const {
  throw UserError({.what = std::move(what), .where = name_.string(), .fix = std::string(fix)});
}

}  // namespace fairtrain::audio
