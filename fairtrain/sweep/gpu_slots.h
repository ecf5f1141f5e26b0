#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fairtrain::sweep {

/// Shares a machine's GPUs among the jobs of a sweep.
class GpuSlots {
 public:
  /// `gpus` places, counted from 0 among the visible GPUs, none before `first`. A job that needs no
  /// GPU has the machine to itself, since it uses every core.
  struct Need {
    int gpus = 0;
    int first = 0;
  };
  using Places = std::vector<int>;

  /// `visible` is CUDA_VISIBLE_DEVICES, or null if that is not set.
  GpuSlots(int count, const char* visible);

  /// The lowest free places that meet `need`, or nothing if the job must wait for another to end.
  std::optional<Places> take(Need need);

  void release(const Places& places);

  /// The CUDA_VISIBLE_DEVICES with which a process sees only these.
  std::string visible_devices(const Places& places) const;

 private:
  std::vector<std::string> names_;
  std::vector<bool> taken_;
  int jobs_ = 0;
  bool exclusive_ = false;
};

}  // namespace fairtrain::sweep
