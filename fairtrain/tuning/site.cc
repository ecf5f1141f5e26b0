#include "fairtrain/tuning/site.h"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/ranges.h>
#include <link.h>

#include "fairtrain/base/files.h"
#include "fairtrain/base/random.h"
#include "fairtrain/distributed/launch/gpus.h"
#include "fairtrain/distributed/launch/machine.h"
#include "fairtrain/tuning/examiner.h"

namespace fairtrain::tuning {
namespace {

namespace fs = std::filesystem;

/// How the names of the libraries that compute begin. Each is loaded by the time that a rank has
/// its device, so the list is the same in every program. libcuda is the driver's.
constexpr std::array<std::string_view, 6> kComputingLibraries{"libtorch_cpu.so", "libtorch_cuda.so",
                                                              "libcublas.so",    "libcublasLt.so",
                                                              "libcudnn.so",     "libcuda.so"};

/// The libraries take gigabytes, so each one's real name, size and time stand for its bytes.
std::set<std::string> describe_libraries() {
  std::vector<fs::path> loaded;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* files) {
        static_cast<std::vector<fs::path>*>(files)->emplace_back(library->dlpi_name);
        return 0;
      },
      &loaded);

  std::set<std::string> descriptions;
  for (const fs::path& file : loaded) {
    const std::string name = file.filename();
    const auto begins_name = [&](std::string_view start) { return name.starts_with(start); };
    if (std::ranges::none_of(kComputingLibraries, begins_name)) continue;
    std::error_code gone;
    descriptions.insert(fmt::format("{} {} {}", fs::canonical(file, gone).filename().string(),
                                    fs::file_size(file, gone),
                                    fs::last_write_time(file, gone).time_since_epoch().count()));
  }
  return descriptions;
}

size_t digest_of_program(const fs::path& program) {
  try {
    return digest_of_file(program);
  } catch (const UserError&) {
    // A program may be executable and yet not readable.
    std::error_code absent;
    return fs::last_write_time(program, absent).time_since_epoch().count();
  }
}

fs::path users_cache_folder() {
  const distributed::Environment variables = distributed::current_environment();
  if (variables.contains("XDG_CACHE_HOME")) {
    return fs::path(variables.at("XDG_CACHE_HOME")) / "fairtrain/kernels";
  }
  if (!variables.contains("HOME")) return {};
  return fs::path(variables.at("HOME")) / ".cache/fairtrain/kernels";
}

}  // namespace

Site Site::of(c10::Device device, const fs::path& train_program) {
  return {.device = device,
          .card = device.is_cuda() ? distributed::describe_gpu(device.index()).name
                                   : c10::DeviceTypeName(device.type()),
          .examiner = {train_program.string(), std::string(kExaminerFlag)},
          .cache_folder = users_cache_folder(),
          .judges_speed = !device.is_cpu()};
}

std::string Site::fingerprint() const {
  const std::string facts = fmt::format(
      "{}\n{}\n{}\n{}", card, distributed::read_system_value("/sys/module/nvidia/version"),
      digest_of_program(examiner.front()), fmt::join(describe_libraries(), "\n"));
  return fmt::format("{:016x}", RandomKey(0).child(facts).bits());
}

bool examines_for_its_kind(const std::string& fingerprint, distributed::Group& group) {
  const std::string kind = distributed::host_name() + " " + fingerprint;
  const std::vector<std::string> kinds = group.gather_text("comparing cards", kind);
  return !fingerprint.empty() && std::ranges::find(kinds, kind) == kinds.begin() + group.rank();
}

}  // namespace fairtrain::tuning
