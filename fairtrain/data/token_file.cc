#include "fairtrain/data/token_file.h"

#include <bit>
#include <cstring>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "fairtrain/base/descriptor.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/pulse.h"
#include "fairtrain/base/random.h"

namespace fairtrain::data {
namespace {

static_assert(std::endian::native == std::endian::little, "binarized data is little-endian");

/// The index begins with this mark and a version of 1. The ids' type and the count of rows follow.
constexpr std::string_view kIndexStart{"MMIDIDX\0\0\1\0\0\0\0\0\0\0", 17};
constexpr int64_t kIndexHeaderBytes = 26;
enum IdType : char { kInt32Ids = 4, kInt64Ids = 5, kUint16Ids = 8, kUint32Ids = 9 };
constexpr const char* kBinarizeAgain =
    "copy the files again, or make them anew with fairtrain-preprocess";

/// The number at a place that may be unaligned.
template <class T>
T number_at(std::string_view bytes, int64_t place) {
  T number{};
  std::memcpy(&number, bytes.data() + place, sizeof number);
  return number;
}

template <class T>
std::string_view raw_bytes(std::span<const T> numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()};
}

}  // namespace

TokenFile::Mapping::Mapping(const std::string& file) {
  const auto failure = [&] {
    return UserError(
        {fmt::format("cannot read a file: {}", std::strerror(errno)), file, kBinarizeAgain});
  };
  const Descriptor descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!descriptor || fstat(descriptor.get(), &status) != 0) throw failure();
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return;
  void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor.get(), 0);
  if (start == MAP_FAILED) throw failure();
  owner.reset(start, [size](void* mapped) { munmap(mapped, size); });
  bytes = {static_cast<const char*>(start), size};
}

TokenFile::TokenFile(std::string prefix, int64_t symbols, int64_t checked_bytes)
    : prefix_(std::move(prefix)),
      symbols_(symbols),
      index_(prefix_ + ".idx"),
      ids_(prefix_ + ".bin") {
  read_header();
  check_rows(checked_bytes);
}

void TokenFile::read_header() {
  const std::string_view index = index_.bytes;
  const auto refusal = [&](std::string what) {
    return UserError({std::move(what), prefix_ + ".idx", kBinarizeAgain});
  };
  if (index.starts_with("TNTIDX")) {
    throw refusal(
        "this data is in fairseq's old 'lazy' or 'cached' format, and fairtrain reads only 'mmap'");
  }
  if (std::ssize(index) < kIndexHeaderBytes || !index.starts_with(kIndexStart)) {
    throw refusal("this is not the index of binarized data, or it is cut short");
  }
  const char type = index[kIndexStart.size()];
  id_bytes_ = type == kUint16Ids                        ? 2
              : type == kInt32Ids || type == kUint32Ids ? 4
              : type == kInt64Ids                       ? 8
                                                        : 0;
  if (id_bytes_ == 0) throw refusal(fmt::format("the ids have the unknown type {}", int{type}));
  const auto rows = number_at<uint64_t>(index, kIndexStart.size() + 1);
  const uint64_t room = (index.size() - kIndexHeaderBytes) / (sizeof(int32_t) + sizeof(int64_t));
  if (rows > room) {
    throw refusal(fmt::format("the index is cut short: it is for {} rows, and has the size of {}",
                              rows, room));
  }
  rows_ = static_cast<int64_t>(rows);
}

void TokenFile::check_rows(int64_t checked_bytes) {
  const int64_t size = std::ssize(ids_.bytes);
  RandomKey digest(0);
  int64_t end = 0;
  for (int64_t i = 0; i < rows_; ++i) {
    if (length(i) < 1 || offset(i) != end) {
      throw UserError(
          {fmt::format("the index is damaged at row {}", i + 1), prefix_ + ".idx", kBinarizeAgain});
    }
    end += length(i) * id_bytes_;
    digest = digest.child(length(i));
    if (i % 65536 == 0) pulse::beat();
  }
  if (end != size) {
    throw UserError({.what = fmt::format(
                         "this file {}: it has {} bytes, and its index describes {}",
                         size < end ? "is cut short" : "does not belong to its index", size, end),
                     .where = prefix_ + ".bin",
                     .fix = kBinarizeAgain});
  }
  for (int64_t i = 0; i < rows_ && offset(i) < checked_bytes; ++i) {
    uint64_t sum = 0;
    for (const int64_t id : row(i)) sum = sum * 1'000'003 + id;
    digest = digest.child(sum);
    if (i % 1024 == 0) pulse::beat();
  }
  digest_ = digest.bits();
}

int64_t TokenFile::length(int64_t row) const {
  return number_at<int32_t>(index_.bytes, kIndexHeaderBytes + 4 * row);
}

int64_t TokenFile::offset(int64_t row) const {
  return number_at<int64_t>(index_.bytes, kIndexHeaderBytes + 4 * rows_ + 8 * row);
}

std::vector<int64_t> TokenFile::row(int64_t row) const {
  std::vector<int64_t> ids(length(row));
  int64_t place = offset(row);
  for (int64_t& id : ids) {
    id = id_bytes_ == 2   ? number_at<uint16_t>(ids_.bytes, place)
         : id_bytes_ == 4 ? number_at<int32_t>(ids_.bytes, place)
                          : number_at<int64_t>(ids_.bytes, place);
    place += id_bytes_;
    if (id >= 0 && id < symbols_) continue;
    throw UserError(
        {.what = fmt::format("the token id {} is outside the dictionary, which has {} symbols", id,
                             symbols_),
         .where = describe(row),
         .fix = "use the dictionary that this data was binarized with, or binarize it again"});
  }
  return ids;
}

std::string TokenFile::describe(int64_t row) const {
  return fmt::format("{}.bin, line {}", prefix_, row + 1);
}

TokenFileWriter::TokenFileWriter(const std::string& prefix, int64_t symbols)
    : ids_(prefix + ".bin"), index_(prefix + ".idx"), wide_(symbols >= 65500) {}

void TokenFileWriter::add(std::span<const int32_t> ids, std::span<const int32_t> lengths) {
  lengths_.insert(lengths_.end(), lengths.begin(), lengths.end());
  if (wide_) return ids_.append(raw_bytes(ids));
  ids_.append(raw_bytes<uint16_t>(std::vector<uint16_t>(ids.begin(), ids.end())));
}

void TokenFileWriter::finish() {
  const uint64_t rows = lengths_.size();
  std::vector<int64_t> offsets;
  int64_t end = 0;
  for (const int64_t length : lengths_) {
    offsets.push_back(end);
    end += length * (wide_ ? 4 : 2);
  }
  index_.append(std::string(kIndexStart) + static_cast<char>(wide_ ? kUint32Ids : kUint16Ids));
  index_.append(raw_bytes<uint64_t>({&rows, 1}));
  index_.append(raw_bytes<int32_t>(lengths_));
  index_.append(raw_bytes<int64_t>(offsets));
}

}  // namespace fairtrain::data
