// Runs the tests, or serves as their examiner.

#include <algorithm>

#include "fairtrain/base/files.h"
#include "fairtrain/tuning/examiner.h"
#include "tests/tuning/faulty_ops.h"

namespace fairtrain::tuning {
namespace {

int examine_faulty_ops(const std::vector<std::string>& argv) {
  AppendFile(argv.at(2)).append(".");
  OpTable table;
  for (const TunedOp op : kTunedOps) {
    const std::string prefix = std::string(name_of(op)) + "=";
    const auto named =
        std::ranges::find_if(argv, [&](const auto& word) { return word.starts_with(prefix); });
    table[op] = faulty_op(named == argv.end() ? "" : named->substr(prefix.size()));
  }
  return run_examiner(table);
}

}  // namespace
}  // namespace fairtrain::tuning

int main(int argc, char** argv) {
  if (argc > 1 && argv[1] == fairtrain::tuning::kFaultyExaminerFlag) {
    return fairtrain::run_main(
        [&] { return fairtrain::tuning::examine_faulty_ops({argv, argv + argc}); });
  }
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
