#include "fairtrain/base/files.h"

#include <vector>

#include "tests/support/files.h"

namespace fairtrain {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::TempFolder;
using testing::user_error;

std::vector<std::string> numbered_lines(std::string_view content) {
  const TempFolder folder;
  std::vector<std::string> lines;
  for_each_line(folder.write("text", content), [&](std::string_view line, int64_t number) {
    lines.push_back(fmt::format("{}:{}", number, line));
  });
  return lines;
}

int64_t count_entries(const TempFolder& folder) {
  return std::distance(fs::directory_iterator(folder.path()), {});
}

TEST(Files, ReadsBackLargeBinaryContent) {
  const TempFolder folder;
  const std::string content = std::string(200'000, '\0') + "\r\n\xFF";
  EXPECT_EQ(read_file(folder.write("a/b", content)), content);
}

TEST(Files, NamesWhatCannotBeRead) {
  const TempFolder folder;
  EXPECT_THAT(user_error([&] { read_file(folder.path() / "absent"); }),
              AllOf(HasSubstr("No such file"), HasSubstr("/absent")));
  EXPECT_THAT(user_error([&] { read_file(folder.path()); }), HasSubstr("Is a directory"));
  EXPECT_THAT(user_error([] { numbered_lines("\xFF\xFEx"); }), HasSubstr("UTF-16"));
}

TEST(Files, LinesAreTheSameWhateverEndsThem) {
  for (const char* content : {"a\n\nb", "a\n\nb\n", "\uFEFFa\r\n\r\nb\r\n", "a\r\rb\r"}) {
    EXPECT_THAT(numbered_lines(content), ElementsAre("1:a", "2:", "3:b"));
  }
  EXPECT_THAT(numbered_lines(""), ElementsAre());
}

TEST(Files, FailedWriteLeavesTheOldFileAndNothingElse) {
  const TempFolder folder;
  const fs::path file = folder.write("file", "old");
  const auto interrupted = [](const fs::path& partial) {
    AppendFile(partial).append("half");
    throw std::runtime_error("interrupted");
  };
  EXPECT_THROW(write_atomically(file, interrupted), std::runtime_error);
  EXPECT_EQ(read_file(file), "old");
  EXPECT_EQ(count_entries(folder), 1);
}

TEST(Files, WriteIgnoresWhatADeadProcessLeft) {
  const TempFolder folder;
  folder.write("file.partial", "stale");
  EXPECT_EQ(read_file(folder.write("file", "new")), "new");
  EXPECT_EQ(count_entries(folder), 1);
}

TEST(Files, SecondNameKeepsItsContentWhenTheFirstIsReplaced) {
  const TempFolder folder;
  const fs::path last = folder.write("last", "one");
  const fs::path best = folder.path() / "best";
  link_or_copy(last, best);
  link_or_copy(last, best);
  write_file(last, "two");
  EXPECT_EQ(read_file(best), "one");
  EXPECT_EQ(count_entries(folder), 2);
}

TEST(Files, AppendsAreVisibleAtOnce) {
  const TempFolder folder;
  const fs::path file = folder.write("log", "a");
  AppendFile log(file);
  log.append("b");
  EXPECT_EQ(read_file(file), "ab");
}

TEST(Files, ReportsWhatCannotBeWritten) {
  const TempFolder folder;
  const fs::path below_a_file = folder.write("file", "") / "below";
  EXPECT_THAT(user_error([&] { make_folders(below_a_file); }), HasSubstr("cannot create a folder"));
  EXPECT_THROW(write_file(below_a_file, "x"), RunError);
}

}  // namespace
}  // namespace fairtrain
