#include <limits>
#include <sstream>
#include <string>
#include <utility>

#include "fairtrain/checkpoint/pickle/reader.h"
#include "fairtrain/checkpoint/pickle/text.h"
#include "fairtrain/checkpoint/pickle/writer.h"
#include "tests/support/files.h"

namespace fairtrain::checkpoint::pickle {
namespace {

using namespace std::string_literals;
using ::testing::HasSubstr;

Document parse(const std::string& bytes) {
  std::istringstream stream(bytes);
  Input input(stream, bytes.size());
  return read(input);
}

std::string pickle_refusal(const std::string& bytes) {
  return testing::user_error([&] { parse(bytes); });
}

TEST(Pickle, IntegersOfEveryWidthReadBack) {
  const std::vector<int64_t> values = {0, -1, 2'147'483'648, -2'147'483'649,
                                       std::numeric_limits<int64_t>::min()};
  Writer writer;
  writer.tuple(values);
  EXPECT_EQ(parse(std::move(writer).finish()).root->as_integers(), values);
}

TEST(Pickle, ACallIsRecordedAndNotMade) {
  const Document document = parse(
      "\x80\x02"
      "cbuiltins\nlen\nU\x02hi\x85R.");
  EXPECT_EQ(document.root->called(), "builtins.len");
  EXPECT_EQ(document.root->argument(0).as_text(), "hi");
}

TEST(Pickle, BytesThatAreNotUtf8TravelAsPythonEscapesThem) {
  EXPECT_EQ(to_python_text("h\xC3\xA9"), "h\xC3\xA9");
  EXPECT_EQ(to_python_text("h\xE9"), "h\xED\xB3\xA9");
  for (const std::string bytes : {"h\xE9", "\xED\xB3\xA9", "\xC0\x80", "\xED\x95\x9C\xF0\x9F"}) {
    EXPECT_EQ(from_python_text(to_python_text(bytes)), bytes);
  }
}

TEST(Pickle, ALengthIsNotBelievedBeyondTheInput) {
  EXPECT_THAT(pickle_refusal("\x8d\xff\xff\xff\xff\xff\xff\xff\x7f."), HasSubstr("cut short"));
}

TEST(Pickle, BrokenProgramsAreRefused) {
  EXPECT_THAT(pickle_refusal("."), HasSubstr("never gave"));
  EXPECT_THAT(pickle_refusal("N(\x85."), HasSubstr("never gave"));
  EXPECT_THAT(pickle_refusal("t."), HasSubstr("never began"));
  EXPECT_THAT(pickle_refusal("h\x05."), HasSubstr("never stored"));
  EXPECT_THAT(pickle_refusal("NNa."), HasSubstr("not a container"));
  EXPECT_THAT(pickle_refusal("}(Nu."), HasSubstr("key without a value"));
  EXPECT_THAT(pickle_refusal("\xff"), HasSubstr("unknown instruction, 0xff"));
  EXPECT_THAT(pickle_refusal("\x80\x06N."), HasSubstr("protocol 6"));
}

TEST(Pickle, AbsurdSizesAreRefused) {
  EXPECT_THAT(pickle_refusal("Nr\xff\xff\xff\xff."), HasSubstr("absurd memo index"));
  EXPECT_THAT(pickle_refusal(std::string(kMaxObjects + 1, 'N')), HasSubstr("absurdly many values"));
  EXPECT_THAT(pickle_refusal(std::string(5 * kMaxObjects, '(')), HasSubstr("absurdly long"));
  EXPECT_THAT(pickle_refusal("c"s + std::string(5000, 'x')), HasSubstr("never ends"));
}

}  // namespace
}  // namespace fairtrain::checkpoint::pickle
