#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include <c10/core/Device.h>

namespace fairtrain::train {

/// Records the first updates that this process makes, as a trace that Perfetto opens.
class Tracer {
 public:
  /// A trace grows by megabytes with each update.
  static constexpr int64_t kUpdates = 10;

  /// With no file it does nothing.
  Tracer(std::optional<std::filesystem::path> file, c10::Device device)
      : file_(std::move(file)), device_(device) {}

  /// Starts the recording before the first update, and writes it once it has enough.
  void before_update();

  /// Writes what was recorded and not yet written.
  void finish();

 private:
  std::optional<std::filesystem::path> file_;
  c10::Device device_;
  int64_t updates_ = 0;
};

}  // namespace fairtrain::train
