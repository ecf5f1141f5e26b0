#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <ATen/core/Tensor.h>

namespace c10d {
class ProcessGroup;
}

namespace fairtrain::distributed {

/// Something that must be the same on every rank, such as an option or a file's digest.
struct Fact {
  std::string name;
  std::string value;
};

/// The ranks of one job, seen from one of them. Every rank must make the same collective calls in
/// the same order. Tensors are contiguous and on device(). With one rank nothing is sent.
class Group {
 public:
  virtual ~Group() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  bool leads() const { return rank() == 0; }

  /// The world size that updates are planned for. It exceeds size() where a machine has fewer GPUs
  /// than were asked for, and the ranks present then accumulate more.
  virtual int planned_size() const = 0;

  /// The ranks on this machine, this one included.
  virtual int local_size() const = 0;

  /// This rank's device. It is already the current device of the thread that runs the job.
  virtual at::Device device() const = 0;

  /// Collective: sums `tensor` over the ranks, in place.
  virtual void all_reduce(const at::Tensor& tensor) = 0;

  /// Collective: overwrites `tensor` with that of `root`.
  virtual void broadcast(const at::Tensor& tensor, int root) = 0;

  /// Collective: sends `out` to one rank while receiving `in` from another.
  virtual void exchange(const at::Tensor& out, int to, const at::Tensor& in, int from) = 0;

  /// Collective: every rank's text, in rank order. `purpose` names the wait in messages.
  virtual std::vector<std::string> gather_text(std::string_view purpose, std::string_view text) = 0;

  /// Collective: returns once every rank has called it.
  void barrier(std::string_view purpose) { gather_text(purpose, ""); }

  /// The underlying process group, for c10d::Reducer. Null with one rank.
  virtual c10::intrusive_ptr<c10d::ProcessGroup> process_group() = 0;

  /// Tells the other ranks what this one does, such as "reading data", and that it still advances.
  /// A rank that neither calls this nor waits in a collective for `heartbeat_timeout` is stuck.
  /// Cheap, and callable from any thread.
  virtual void advance(std::string_view phase, int64_t update) = 0;

  /// Once per update: this rank's own compute time per unit of work, waits for others left out.
  /// Rank 0 warns of a rank that is steadily slower. A value that is not positive is ignored.
  virtual void note_work(double /*seconds*/) {}
};

/// Collective: throws UserError on every rank, naming each fact that differs and the ranks' values.
void require_agreement(Group& group, const std::vector<Fact>& facts);

}  // namespace fairtrain::distributed
