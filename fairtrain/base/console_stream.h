#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <utility>

#include "fairtrain/base/deadline.h"

namespace fairtrain {

/// Writes to stdout or stderr without depending on its reader. Text that the reader does not take
/// in time is kept and sent later, and a reader that has left raises no SIGPIPE. It uses no thread,
/// so the process can still fork. Not thread-safe.
class ConsoleStream {
 public:
  ConsoleStream(std::FILE* stream, std::string name) : stream_(stream), name_(std::move(name)) {}

  /// Waits at most `patience` for the reader, and not at all if the reader is already behind.
  void write(std::string_view text, Seconds patience);

  /// Sends what was kept, for as long as the reader takes some of it within `patience`.
  void flush(Seconds patience);

  /// Discards what was kept. A forked child leaves that to its parent.
  void forget() { kept_.clear(); }

  /// Whether both lead to the same pipe, terminal or file, as after 2>&1.
  bool same_place_as(const ConsoleStream& other) const;

  /// Describes the stream's first trouble, once. Otherwise empty.
  std::string take_warning() { return std::exchange(warning_, {}); }

 private:
  void send(Seconds patience);
  void warn_once(std::string text);

  std::FILE* stream_;
  std::string name_;
  std::string kept_;
  std::string warning_;
  bool warned_ = false;
  bool given_up_ = false;  ///< The reader has taken nothing since a flush waited in vain.
};

}  // namespace fairtrain
