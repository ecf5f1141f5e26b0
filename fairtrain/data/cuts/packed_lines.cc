#include "fairtrain/data/cuts/packed_lines.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include <zlib.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/config/limits.h"
#include "fairtrain/data/parallel.h"

namespace fairtrain::data {
namespace {

constexpr int64_t kLinesPerBlock = 32;
constexpr size_t kBlocksPackedAtOnce = 256;

/// Reads the next line, with its end. Returns false if there is none.
bool read_gzipped_line(gzFile stream, const std::filesystem::path& file, std::string& line) {
  line.clear();
  std::array<char, 4096> part;
  while (!line.ends_with('\n') && gzgets(stream, part.data(), part.size()) != nullptr) {
    line += part.data();
    if (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF"))
      throw UserError({"the file is in UTF-16", file.string(), "save it as UTF-8"});
    if (line.size() > config::kMaxBytes)
      throw UserError({fmt::format("a line has over {} MB", config::kMaxMegabytes), file.string(),
                       "write one JSON object per line"});
  }
  int status = Z_OK;
  const char* reason = gzerror(stream, &status);
  if (status != Z_OK)
    throw UserError({fmt::format("the file is damaged or cut short: {}", reason), file.string(),
                     "copy it again from its source"});
  return !line.empty();
}

}  // namespace

PackedLines::PackedLines(const std::filesystem::path& file) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> stream(gzopen(file.c_str(), "rbe"), gzclose);
  if (!stream)
    throw UserError({fmt::format("cannot read the file: {}", std::strerror(errno)), file.string(),
                     "check its path"});
  std::vector<std::string> texts;
  for (std::string line; read_gzipped_line(stream.get(), file, line);) {
    if (trim(line).empty()) {
      blanks_.push_back(size_);
      continue;
    }
    if (size_++ % kLinesPerBlock == 0) {
      if (texts.size() == kBlocksPackedAtOnce) pack(texts);
      texts.emplace_back();
    }
    texts.back().append(trim(line)).push_back('\n');
  }
  pack(texts);
}

void PackedLines::pack(std::vector<std::string>& texts) {
  const size_t first = blocks_.size();
  blocks_.resize(first + texts.size());
  visit_in_parallel(std::ssize(texts), [&](int64_t i) {
    uLongf bytes = compressBound(texts[i].size());
    std::string packed(bytes, '\0');
    const int status =
        compress2(reinterpret_cast<Bytef*>(packed.data()), &bytes,
                  reinterpret_cast<const Bytef*>(texts[i].data()), texts[i].size(), Z_BEST_SPEED);
    FT_CHECK(status == Z_OK, "zlib failed with {}", status);
    blocks_[first + i] = {packed.substr(0, bytes), texts[i].size()};
  });
  texts.clear();
}

std::string PackedLines::unpack(int64_t block) const {
  const std::string& packed = blocks_.at(block).packed;
  uLongf bytes = blocks_[block].bytes;
  std::string text(bytes, '\0');
  const int status = uncompress(reinterpret_cast<Bytef*>(text.data()), &bytes,
                                reinterpret_cast<const Bytef*>(packed.data()), packed.size());
  FT_CHECK(status == Z_OK, "zlib failed with {}", status);
  return text;
}

std::string PackedLines::line(int64_t index) const {
  return std::string(split_at(unpack(index / kLinesPerBlock), '\n').at(index % kLinesPerBlock));
}

int64_t PackedLines::number_of(int64_t index) const {
  return index + 1 + (std::ranges::upper_bound(blanks_, index) - blanks_.begin());
}

void PackedLines::for_each(const std::function<void(std::string_view, int64_t)>& visit) const {
  visit_in_parallel(std::ssize(blocks_), [&](int64_t block) {
    const std::string text = unpack(block);
    int64_t index = block * kLinesPerBlock;
    for (const std::string_view line : split_at(trim(text), '\n')) visit(line, index++);
  });
}

}  // namespace fairtrain::data
