#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <c10/core/Device.h>

#include "fairtrain/base/deadline.h"
#include "fairtrain/distributed/group.h"

namespace fairtrain::tuning {

/// Where a rank has tuned ops tried, and where it keeps what was found.
struct Site {
  c10::Device device = c10::kCPU;
  /// The device's model, such as "NVIDIA A100-SXM4-40GB".
  std::string card;
  /// The command that starts an examiner. Its program has the kernels that training would use.
  std::vector<std::string> examiner;
  /// Empty if the user has no cache folder.
  std::filesystem::path cache_folder;
  /// Whether a tuned op that is slower than its reference is turned off. False on a CPU, whose
  /// threads only stand in for a GPU's and are always slower.
  bool judges_speed = false;
  /// An examiner may have to load LibTorch from a network's disk.
  Seconds time_to_start{120};
  /// A trial may have to compile code for the card.
  Seconds time_per_trial{120};

  /// `train_program` is a fairtrain-train. A GPU must be in use by this process.
  static Site of(c10::Device device, const std::filesystem::path& train_program);

  /// A digest of all that a finding depends on: the card's model, the driver, the bytes of the
  /// examiner's program, and the libraries that compute.
  std::string fingerprint() const;
};

/// Collective: whether this rank is the first on its machine with this fingerprint, and so tries
/// the ops for the others. Ranks that did so together would disturb each other's timing, and each
/// would be one more chance of a false alarm. A rank that needs no trials passes an empty
/// fingerprint.
bool examines_for_its_kind(const std::string& fingerprint, distributed::Group& group);

}  // namespace fairtrain::tuning
