#include "fairtrain/distributed/launch/launch.h"

namespace fairtrain::distributed {

LaunchOptions LaunchOptions::declare(config::Section& distributed_training) {
  using config::at_least;
  using config::in_range;
  constexpr double kMostRanks = 1 << 20;
  config::Section section = distributed_training.incidental();
  return {
      .world_size = section.optional<int64_t>("distributed_world_size",
                                              "Ranks in the whole job. Unset: this machine's GPUs, "
                                              "at least 1. A launcher's count wins.",
                                              in_range(1, kMostRanks)),
      .rank = section.option<int64_t>(
          "distributed_rank", 0, "The first rank of this machine, with one command per machine.",
          in_range(0, kMostRanks)),
      .nprocs_per_node = section.optional<int64_t>(
          "nprocs_per_node", "Ranks that this command starts. Unset: one per GPU.",
          in_range(1, kMostRanks)),
      .init_method = section.optional<std::string>(
          "distributed_init_method", "tcp://HOST:PORT, where rank 0 waits for the other ranks."),
      .port = section.option<int64_t>("distributed_port", -1,
                                      "The port on which rank 0 waits. -1 chooses one.",
                                      in_range(-1, 65535)),
      .backend = section.choice<Backend>("distributed_backend",
                                         {{"nccl", Backend::kNccl}, {"gloo", Backend::kGloo}},
                                         "The library that connects GPUs. CPUs always use Gloo."),
      .device_id = section.option<int64_t>("device_id", 0, "The first GPU to use on this machine.",
                                           in_range(0, 127)),
      .no_spawn = section.option<bool>("distributed_no_spawn", false,
                                       "Be one rank and start no other process."),
      .share_gpus = section.option<bool>(
          "share_gpus", false, "Let several ranks use one GPU. For tests: it is not faster."),
      .join_timeout_seconds = section.option<double>(
          "join_timeout", 300, "Seconds to wait for every rank at the start.", at_least(1)),
      .heartbeat_timeout_seconds = section.option<double>(
          "heartbeat_timeout", 300,
          "Seconds without a sign of life after which the job stops. 0 or -1: never.",
          at_least(-1)),
  };
}

}  // namespace fairtrain::distributed
