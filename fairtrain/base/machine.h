#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace fairtrain {

/// The bytes that processes here can still take: the machine's available memory, or less where a
/// container or a Slurm job has a limit. `root` stands for "/".
int64_t free_host_bytes(const std::filesystem::path& root = "/");

/// Formats a size, such as "1.50 GiB" or "320 MiB".
std::string describe_bytes(int64_t bytes);

}  // namespace fairtrain
