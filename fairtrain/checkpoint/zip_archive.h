#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

struct zip;

namespace fairtrain::checkpoint {

/// The records of a zip file that torch.save wrote, named without their common top folder.
/// LibTorch's own reader is not used, since it skips the checksums. Throws UserError, or
/// RunError if the system fails to read.
class ZipArchive {
 public:
  explicit ZipArchive(const std::filesystem::path& file);

  bool contains(const std::string& record) const;

  /// In bytes. The sizes of all records together are in proportion to the file's.
  uint64_t size(const std::string& record) const;

  /// Reads size(record) bytes and checks their CRC.
  void read(const std::string& record, void* destination) const;
  std::string read(const std::string& record) const;

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::string folder_;
  bool has_checksums_ = false;
};

}  // namespace fairtrain::checkpoint
