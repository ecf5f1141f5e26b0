#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

/// A LibTorch device that stands in for a GPU. Its memory is the host's and the CPU does its
/// arithmetic, but it keeps CUDA's rules: an op fails if it is given a host tensor. It also records
/// every launch, and every place where the host would wait for a real card.
namespace fairtrain::stand_in {

inline const at::Device kDevice(at::kPrivateUse1, 0);

/// Adds the device to LibTorch, and hides real GPUs from this process. Call it once, first.
void install();

/// Where a training run is, as it tells its distributed::Group.
struct Stage {
  std::string phase;
  int64_t update = -1;  ///< The updates made before this one.
  int64_t pass = 0;     ///< How many training passes have begun in this update.
};

/// One of LibTorch's ops, other than a view, or one of our kernels. On a card a few of LibTorch's
/// ops start two or three kernels.
struct Launch {
  std::string op;
  std::string shapes;
  int64_t bytes_read = 0;
  int64_t bytes_written = 0;
  /// It reads the weights, or what was made from them, and nothing that came from the audio.
  bool only_weights = false;
  Stage stage;
};

struct Wait {
  std::string cause;
  Stage stage;
};

/// What the device has been asked to do, in order.
struct Journal {
  std::vector<Launch> launches;
  std::vector<Wait> waits;
  int64_t peak_bytes = 0;
};

enum class Arithmetic {
  /// Fresh memory holds NaNs, so reading what was never written spoils the results.
  kComputed,
  /// Large results have their shapes but no values, and their pages stay untouched.
  kSkipped,
};

/// Starts a new journal.
void start_journal(Arithmetic arithmetic = Arithmetic::kComputed);
Journal read_journal();

/// Labels what is recorded from now on.
void set_stage(Stage stage);

/// Says that `tensor` holds weights, for Launch::only_weights.
void mark_as_weights(const at::Tensor& tensor);

}  // namespace fairtrain::stand_in
