#pragma once

#include <bit>
#include <cstdint>
#include <filesystem>
#include <istream>
#include <string>
#include <string_view>

#include "fairtrain/base/error.h"

/// What the readers of every layout share. Their errors carry no place: read() adds the file's
/// name.
namespace fairtrain::checkpoint {

static_assert(std::endian::native == std::endian::little, "checkpoints are little-endian");

/// Throws the UserError for a corrupt checkpoint.
[[noreturn]] void fail_damaged(std::string_view reason);

/// Throws the RunError for a read that the system refused, which says nothing of the file's bytes.
[[noreturn]] void fail_to_read(int error_number);

/// Throws the UserError for a valid file with something in it that we cannot represent.
[[noreturn]] void fail_unsupported(std::string_view thing);

/// A copy of `error`, with `file` as the place of each problem that names none.
UserError placed_at(const UserError& error, const std::filesystem::path& file);

/// A stream of known length, so that sizes read from it can be checked against the bytes left.
class Input {
 public:
  Input(std::istream& stream, uint64_t size) : stream_(stream), left_(size) {}

  uint64_t left() const { return left_; }

  /// Throws unless that many bytes are left.
  void require(uint64_t count) const;

  void read(void* destination, uint64_t count);
  std::string bytes(uint64_t count);

  template <class T>
  T number() {
    T value{};
    read(&value, sizeof value);
    return value;
  }

 private:
  std::istream& stream_;
  uint64_t left_;
};

/// Arithmetic on sizes from a file, which must not be negative or overflow.
int64_t checked_product(int64_t a, int64_t b);
int64_t checked_sum(int64_t a, int64_t b);

}  // namespace fairtrain::checkpoint
