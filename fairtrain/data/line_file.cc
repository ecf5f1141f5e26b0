#include "fairtrain/data/line_file.h"

#include <unistd.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/lines.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::data {
namespace {

constexpr uintmax_t kMostBytesHeld = 16'000'000;

uint32_t hash_of(std::string_view line) { return std::hash<std::string_view>()(line); }

}  // namespace

LineFile::LineFile(std::filesystem::path file,
                   const std::function<void(std::string_view, int64_t)>& visit)
    : path_(std::move(file)) {
  std::error_code unknown;
  if (std::filesystem::file_size(path_, unknown) > kMostBytesHeld && !unknown) {
    if (std::FILE* stream = std::fopen(path_.c_str(), "rbe")) on_disk_.reset(stream, std::fclose);
  }
  int64_t end = 0;
  scan_lines(path_, [&](const Line& line) {
    const std::string_view text = trim(line.text);
    visit(text, line.number);
    hashes_.push_back(hash_of(text));
    starts_.push_back(on_disk_ ? line.offset : std::ssize(held_));
    if (!on_disk_) held_ += text;
    end = on_disk_ ? line.offset + std::ssize(line.text) : std::ssize(held_);
  });
  starts_.push_back(end);
}

std::string LineFile::line(int64_t index) const {
  const int64_t start = starts_.at(index), bytes = starts_.at(index + 1) - start;
  if (!on_disk_) return held_.substr(start, bytes);
  std::string raw(bytes, '\0');
  const bool whole = pread(fileno(on_disk_.get()), raw.data(), bytes, start) == bytes;
  const std::string_view text = trim(raw);
  if (!whole || hash_of(text) != hashes_[index]) {
    throw UserError({.what = "the file has changed during the run, or can no longer be read",
                     .where = fmt::format("{}:{}", path_.string(), index + 1),
                     .fix = "leave the data alone during a run; the same command resumes it"});
  }
  return std::string(text);
}

}  // namespace fairtrain::data
