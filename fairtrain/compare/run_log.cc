#include "fairtrain/compare/run_log.h"

#include <charconv>
#include <string_view>

#include "fairtrain/base/files.h"

namespace fairtrain::compare {
namespace {

using Ending = RunLog::Ending;

Ending ending_after(std::string_view line, Ending before) {
  const auto says = [&](std::string_view text) { return line.find(text) != line.npos; };
  if (says("[INFO] - done training in ")) return Ending::kFinished;
  if (says("[INFO] - ")) return Ending::kNone;
  if (!says("[WARNING] - error: ")) return before;
  return says("gradients are not finite") ? Ending::kDiverged : Ending::kFailed;
}

}  // namespace

RunLog RunLog::read(const std::filesystem::path& run_folder) {
  constexpr std::string_view kCollapse = "[WARNING] - the model of update ";
  const std::filesystem::path file = run_folder / "hydra_train.log";
  RunLog log;
  if (!is_file(file)) return log;
  log.ending = Ending::kNone;
  for_each_line(file, [&](std::string_view line, int64_t /*number*/) {
    log.ending = ending_after(line, log.ending);
    const size_t at = line.find(kCollapse);
    if (at == line.npos || line.find(" is not ranked") == line.npos) return;
    line.remove_prefix(at + kCollapse.size());
    int64_t update = 0;
    std::from_chars(line.data(), line.data() + line.size(), update);
    log.collapses.insert(update);
  });
  return log;
}

}  // namespace fairtrain::compare
