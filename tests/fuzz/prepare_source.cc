// Any bytes, in any layout, are read as a corpus or give a UserError. The first byte picks the
// layout.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <unistd.h>

#include "fairtrain/base/error.h"
#include "fairtrain/base/log.h"
#include "fairtrain/prepare/sources/decode_command.h"
#include "fairtrain/prepare/sources/source.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fairtrain;
  namespace fs = std::filesystem;
  constexpr std::array kNames{"a.csv",  "a.txt",   "a.stm",      "a.srt", "line_index.tsv",
                              "a.json", "a.jsonl", "a.jsonl.gz", "a.tar", "a.parquet"};
  if (size == 0) return 0;
  log::set_console(log::Console::kSilent);
  const fs::path folder = fs::temp_directory_path() / fmt::format("fairtrain-fuzz-{}", getpid());
  const fs::path file = folder / kNames[data[0] % kNames.size()];
  const std::string content(data + 1, data + size);
  fs::create_directories(folder);
  std::ofstream(file, std::ios::binary) << content;
  prepare::parse_decode_command(content);
  try {
    prepare::read_source({.source = file, .unpacked_folder = folder / "audio"});
  } catch (const UserError&) {  // NOLINT(bugprone-empty-catch)
  }
  fs::remove_all(folder);
  return 0;
}
