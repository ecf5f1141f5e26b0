// What users read: error.h and log.h.

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "tests/support/files.h"

namespace fairtrain {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::internal::CaptureStderr;
using ::testing::internal::CaptureStdout;
using ::testing::internal::GetCapturedStderr;
using ::testing::internal::GetCapturedStdout;

TEST(Error, ShowsEveryProblemWithTheLinesThatItHas) {
  EXPECT_STREQ(UserError::all({{"first", "a.yaml:3", "remove it"}, {"second", "", ""}}).what(),
               "error: first\n  at: a.yaml:3\n  fix: remove it\nerror: second");
}

TEST(Error, StatusSaysWhoseFaultItIs) {
  EXPECT_EQ(describe_failure(UserError({.what = "bad data"})).status, 2);
  EXPECT_EQ(describe_failure(RunError({.what = "full disk"})).status, 1);
  EXPECT_EQ(describe_failure(std::runtime_error("other")).status, 1);
  EXPECT_EQ(describe_failure(std::bad_alloc()).message, "error: out of memory");
}

TEST(Error, NeverShowsAStackTrace) {
  const std::runtime_error error("shapes differ\nException raised from f at g.cpp:1\nframe #0");
  EXPECT_EQ(describe_failure(error).message, "error: shapes differ");
}

TEST(Error, MainReturnsTheStatusAndPrintsToStderr) {
  CaptureStderr();
  EXPECT_EQ(run_main([] { return 7; }), 7);
  EXPECT_EQ(run_main([]() -> int { throw UserError({.what = "bad data"}); }), 2);
  EXPECT_EQ(GetCapturedStderr(), "error: bad data\n");
}

TEST(Error, FailedCheckNamesItsPlace) {
  const auto check = [](int count) { FT_CHECK(count > 0, "count is {}", count); };
  EXPECT_NO_THROW(check(1));
  EXPECT_THAT([&] { check(0); }, ::testing::ThrowsMessage<std::logic_error>(AllOf(
                                     HasSubstr("count is 0"), HasSubstr("messages_test.cc:"))));
}

TEST(Log, LinesLookLikeFairseqs) {
  CaptureStdout();
  log::info("{} files", 3);
  EXPECT_THAT(GetCapturedStdout(),
              MatchesRegex(R"(\[[0-9-]{10} [0-9:]{8},[0-9]{3}\]\[fairtrain\]\[INFO\] - 3 files)"
                           "\n"));
}

TEST(Log, SilentConsoleStillWritesTheFile) {
  const testing::TempFolder folder;
  log::add_file(folder.path() / "train.log");
  log::set_console(log::Console::kSilent);
  CaptureStdout();
  log::notice("resampled");
  log::set_console(log::Console::kStdout);
  EXPECT_EQ(GetCapturedStdout(), "");
  EXPECT_THAT(read_file(folder.path() / "train.log"), HasSubstr("[WARNING] - resampled\n"));
}

TEST(Log, StatusLineIsDrawnAgainUnderEachLine) {
  log::set_console(log::Console::kStderr);
  CaptureStderr();
  log::set_status_line("50%");
  log::info("saved");
  log::set_status_line("");
  log::set_console(log::Console::kStdout);
  EXPECT_THAT(GetCapturedStderr(),
              MatchesRegex("\r\x1b\\[K50%\r\x1b\\[K.* - saved\n50%\r\x1b\\[K"));
}

}  // namespace
}  // namespace fairtrain
