#include "fairtrain/base/console_stream.h"

#include <array>

#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

namespace fairtrain {
namespace {

class ConsoleStreamOnPipe : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(pipe(ends_.data()), 0);
    fcntl(ends_[0], F_SETFL, O_NONBLOCK);
    writer_ = fdopen(ends_[1], "w");
  }

  void TearDown() override {
    std::fclose(writer_);
    close(ends_[0]);
  }

  /// Writes numbered lines that nobody reads, and returns them.
  static std::string write_lines(ConsoleStream& stream, int count) {
    std::string all;
    for (int number = 0; number < count; ++number) {
      const std::string line = fmt::format("{:<999}\n", number);
      stream.write(line, Seconds(0));
      all += line;
    }
    return all;
  }

  std::string read_everything(ConsoleStream& stream) {
    std::string all, piece(100'000, '\0');
    for (ssize_t size = 0; (size = read(ends_[0], piece.data(), piece.size())) > 0;) {
      all.append(piece, 0, size);
      stream.flush(Seconds(0));
    }
    return all;
  }

  std::array<int, 2> ends_{};
  std::FILE* writer_ = nullptr;
};

TEST_F(ConsoleStreamOnPipe, AReaderThatComesBackGetsEveryLineInOrder) {
  ConsoleStream stream(writer_, "the pipe");
  const std::string written = write_lines(stream, 2000);
  EXPECT_THAT(stream.take_warning(), ::testing::HasSubstr("nothing reads the pipe"));
  EXPECT_TRUE(read_everything(stream) == written);
  EXPECT_EQ(stream.take_warning(), "");
}

TEST_F(ConsoleStreamOnPipe, KeepsOnlyTheLatestMegabytes) {
  ConsoleStream stream(writer_, "the pipe");
  const std::string written = write_lines(stream, 9000);
  const std::string received = read_everything(stream);
  EXPECT_LT(received.size(), written.size() * 2 / 3);
  EXPECT_NE(received.find("\n[lines are left out here"), std::string::npos);
  EXPECT_TRUE(received.ends_with(written.substr(written.size() - 1'000'000)));
}

}  // namespace
}  // namespace fairtrain
