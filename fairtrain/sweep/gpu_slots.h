#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fairtrain::sweep {

/// Shares a machine's GPUs among the jobs of a sweep.
class GpuSlots {
 public:
  /// What a job needs: `gpus` GPUs, none with an index below `first` among the visible ones. A job
  /// that needs no GPU has the machine to itself, since it uses every core.
  struct Need {
    int gpus = 0;
    int first = 0;
  };
  using Places = std::vector<int>;

  /// `visible` is CUDA_VISIBLE_DEVICES, or null if that is not set.
  GpuSlots(int count, const char* visible);

  /// Reserves the lowest free GPUs that meet `need`, or nothing if the job must wait for another to
  /// end.
  std::optional<Places> take(Need need);

  void release(const Places& places);

  /// The CUDA_VISIBLE_DEVICES with which a process sees only the GPUs in `places`.
  std::string visible_devices(const Places& places) const;

 private:
  std::vector<std::string> names_;
  std::vector<bool> taken_;
  int jobs_ = 0;
  bool exclusive_ = false;
};

}  // namespace fairtrain::sweep
