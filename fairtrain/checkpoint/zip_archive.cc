#include "fairtrain/checkpoint/zip_archive.h"

#include <algorithm>
#include <cerrno>
#include <string_view>

#include <zip.h>

#include "fairtrain/base/pulse.h"
#include "fairtrain/checkpoint/input.h"

namespace fairtrain::checkpoint {
namespace {

// torch.save compresses nothing, and weights that another tool has compressed shrink by a tenth.
constexpr uint64_t kMaxExpansion = 16;
constexpr uint64_t kExpansionSlackBytes = 16U << 20U;

// Small enough that the checksum finds each block still in the processor's cache.
constexpr uint64_t kBlockBytes = 256U << 10U;

/// Throws if it was the system that failed. An offset from a damaged index gives EINVAL.
void rule_out_read_error(int zip_code, int error_number) {
  const bool by_system =
      zip_code == ZIP_ER_OPEN || zip_code == ZIP_ER_READ || zip_code == ZIP_ER_SEEK;
  if (by_system && error_number != 0 && error_number != EINVAL && error_number != EOVERFLOW &&
      error_number != EFBIG) {
    fail_to_read(error_number);
  }
}

zip_t* open_archive(const std::filesystem::path& file) {
  int code = ZIP_ER_OK;
  errno = 0;
  zip_t* archive = zip_open(file.c_str(), ZIP_RDONLY, &code);
  if (archive != nullptr) return archive;
  rule_out_read_error(code, errno);
  fail_damaged("it is cut short, or the index at its end is broken");
}

[[noreturn]] void fail_record(std::string_view record, zip_error_t* error) {
  rule_out_read_error(zip_error_code_zip(error), zip_error_code_system(error));
  fail_damaged(
      zip_error_code_zip(error) == ZIP_ER_CRC
          ? fmt::format("its record '{}' fails its checksum", record)
          : fmt::format("its record '{}' cannot be read ({})", record, zip_error_strerror(error)));
}

}  // namespace

ZipArchive::ZipArchive(const std::filesystem::path& file)
    : archive_(open_archive(file), zip_discard) {
  uint64_t allowance = std::filesystem::file_size(file) * kMaxExpansion + kExpansionSlackBytes;
  const int64_t count = zip_get_num_entries(archive_.get(), 0);
  for (int64_t index = 0; index < count; ++index) {
    zip_stat_t entry;
    if (zip_stat_index(archive_.get(), index, 0, &entry) != 0 || entry.size > allowance) {
      fail_damaged("its index claims far more data than the file has");
    }
    allowance -= entry.size;
    // torch.save can be told to leave every checksum at zero.
    has_checksums_ = has_checksums_ || entry.crc != 0;
    const std::string_view name = entry.name;
    const size_t slash = name.find('/');
    if (slash != std::string_view::npos && name.substr(slash) == "/data.pkl") {
      folder_ = name.substr(0, slash + 1);
    }
  }
  if (folder_.empty()) {
    throw UserError({.what = "this zip file has no data.pkl: it is no checkpoint, or it is damaged",
                     .fix = "if it is an archive with a checkpoint inside, unzip it first"});
  }
}

bool ZipArchive::contains(const std::string& record) const {
  return zip_name_locate(archive_.get(), (folder_ + record).c_str(), 0) >= 0;
}

uint64_t ZipArchive::size(const std::string& record) const {
  zip_stat_t entry;
  if (zip_stat(archive_.get(), (folder_ + record).c_str(), 0, &entry) != 0) {
    fail_damaged(fmt::format("its record '{}' is missing", record));
  }
  return entry.size;
}

void ZipArchive::read(const std::string& record, void* destination) const {
  const uint64_t total = size(record);
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> stream(
      zip_fopen(archive_.get(), (folder_ + record).c_str(), 0), zip_fclose);
  if (!stream) fail_record(record, zip_get_error(archive_.get()));

  const auto read_some = [&](char* to, uint64_t count) {
    const int64_t received = zip_fread(stream.get(), to, count);
    if (received < 0) fail_record(record, zip_file_get_error(stream.get()));
    return received;
  };
  for (uint64_t done = 0; done < total;) {
    const int64_t received =
        read_some(static_cast<char*>(destination) + done, std::min(kBlockBytes, total - done));
    if (received == 0) fail_damaged(fmt::format("its record '{}' is cut short", record));
    done += received;
    pulse::beat();
  }
  // libzip compares the checksum only when a read meets the record's end.
  char extra = 0;
  if (has_checksums_ && read_some(&extra, 1) != 0) {
    fail_damaged(fmt::format("its record '{}' is longer than its index says", record));
  }
}

std::string ZipArchive::read(const std::string& record) const {
  std::string content(size(record), '\0');
  read(record, content.data());
  return content;
}

}  // namespace fairtrain::checkpoint
