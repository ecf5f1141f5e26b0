#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "fairtrain/base/error.h"
#include "fairtrain/distributed/join/network.h"

namespace fairtrain::distributed {

/// How a process introduces itself to the job.
struct Member {
  /// fairtrain's version. It is the first field, so that any later release can still read it.
  std::string version;
  /// Tells apart two processes that claim one rank.
  uint64_t nonce = 0;
  int rank = 0;
  int size = 1;

  std::string host;
  int pid = 0;
  std::string machine;
  std::string core_mask;
  /// Equal for ranks whose output ends up in one place.
  std::string console;
  /// This process's local address on its route to the store.
  std::string address;
  int lifeline_port = 0;

  /// "Gloo on CPUs", for example.
  std::string backend;
  /// "cpu" or "cuda:0 (NAME)".
  std::string device;
  /// The UUID of a GPU that no other rank may use, else empty.
  std::string exclusive_gpu;
  /// The names of the NCCL_* variables that the user set, each between spaces.
  std::string nccl_variables;

  static auto fields(auto& self) {
    return std::tie(self.version, self.nonce, self.rank, self.size, self.host, self.pid,
                    self.machine, self.core_mask, self.console, self.address, self.lifeline_port,
                    self.backend, self.device, self.exclusive_gpu, self.nccl_variables);
  }

  /// The member's name for messages: "rank 3 on HOST".
  std::string name() const;
};

/// Every member of a job, by rank.
using Members = std::vector<Member>;

/// Gives `arrivals` their ranks in order of arrival, and returns the Members once all have arrived.
/// Every process reads the same arrivals, so all reach the same result. Throws UserError if two
/// claim one rank or GPU, or disagree about the job.
std::optional<Members> seat(const std::vector<Member>& arrivals, const Endpoint& meeting);

/// "rank 3" or "ranks 0-2, 5", for ascending numbers.
std::string name_ranks(const std::vector<int>& ranks);

struct RankValue {
  int rank;
  std::string value;
};

/// The ranks that have each value, in the order of their first ranks: {"ranks 0-2", value}.
std::vector<std::pair<std::string, std::string>> group_ranks(std::vector<RankValue> values);

/// The problem that `subject` differs between ranks, if it does.
std::optional<Problem> disagreement(const std::string& subject, std::vector<RankValue> values);

}  // namespace fairtrain::distributed
