#include "fairtrain/distributed/launch/machine.h"

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>
#include <sstream>

#include <sched.h>
#include <unistd.h>

namespace fairtrain::distributed {
namespace {

/// The whole cores that a container may keep busy.
int core_quota() {
  std::istringstream limit(read_system_value("/sys/fs/cgroup/cpu.max") +
                           read_system_value("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") + " " +
                           read_system_value("/sys/fs/cgroup/cpu/cpu.cfs_period_us"));
  int64_t quota = 0;
  int64_t period = 0;
  return limit >> quota >> period && quota > 0 && period > 0 ? static_cast<int>(quota / period)
                                                             : INT_MAX;
}

}  // namespace

Environment current_environment() {
  Environment variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos && equals + 1 < text.size()) {
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return variables;
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string machine_id() {
  const std::string boot = read_system_value("/proc/sys/kernel/random/boot_id");
  return boot.empty() ? host_name() : boot;
}

std::string core_mask() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) {
    std::string all(sysconf(_SC_NPROCESSORS_ONLN), '1');
    return all;
  }
  std::string mask;
  for (int core = 0; core < CPU_SETSIZE; ++core) mask += CPU_ISSET(core, &cores) ? '1' : '0';
  mask.resize(mask.rfind('1') + 1);
  return mask;
}

int share_of_cores(const std::string& mask, int ranks_with_mask, int ranks_on_machine) {
  const auto cores = static_cast<int>(std::ranges::count(mask, '1'));
  return std::max(1, std::min(cores / ranks_with_mask, core_quota() / ranks_on_machine));
}

std::string read_system_value(const std::string& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

}  // namespace fairtrain::distributed
