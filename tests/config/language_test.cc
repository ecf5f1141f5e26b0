// The parsers and the resolver, beyond the recorded cases in tests/fixtures/hydra.

#include <cstdlib>

#include "fairtrain/base/random.h"
#include "tests/config/properties.h"
#include "tests/support/files.h"

namespace fairtrain::config {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using testing::user_error;

std::string repeat(std::string_view text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

std::string yaml_error(const std::string& text) {
  return user_error([&] { parse_yaml(text, "a.yaml"); });
}

std::string resolved(const std::string& yaml, std::string_view key = "out") {
  const Value tree = parse_yaml(yaml, "a.yaml");
  return to_json(*Resolver(tree).get(key));
}

std::string resolve_error(const std::string& yaml, std::string_view key = "out") {
  return user_error([&] { resolved(yaml, key); });
}

std::string value_of(const std::string& text) { return to_json(parse_override(text).value); }

std::string swept(const std::string& text) {
  return to_json(Value(sweep_values(parse_override(text), {})));
}

/// Lines `k0`, `k1`... of which each is `pattern` with `#` for its number and `@` for the last.
std::string chain(const std::string& first, const std::string& pattern, int length) {
  std::string text = "k0: " + first + '\n';
  for (int i = 1; i <= length; ++i) {
    text += fmt::format("k{}: ", i);
    for (const char c : pattern + '\n') {
      text += c == '#' ? std::to_string(i) : c == '@' ? std::to_string(i - 1) : std::string(1, c);
    }
  }
  return text;
}

std::string random_text(Random& random, const std::vector<std::string>& pieces) {
  std::string text;
  for (int64_t left = 1 + random.below(8); left > 0; --left) {
    text += pieces[random.below(std::ssize(pieces))];
  }
  return text;
}

Value random_tree(Random& random, int depth) {
  static const std::vector<std::string> pieces{"a",  "1",  "0", ".", "e", "-", " ",  ":",
                                               "#",  "\n", "'", "~", "[", "?", "\\", "null",
                                               "on", "\"", "é", ",", "<", "*", "\t"};
  Value::List list;
  Value map{Value::Map()};
  switch (random.below(depth == 0 ? 5 : 7)) {
    case 0:
      return {};
    case 1:
      return Value(random.below(2) == 0);
    case 2:
      return Value(static_cast<int64_t>(random.bits()));
    case 3:
      return Value(random.below(2) == 0 ? random.normal(0, 1e-6) : 1e20 * random.below(3));
    case 4:
      return Value(random_text(random, pieces));
    case 5:
      while (random.below(3) > 0) list.push_back(random_tree(random, depth - 1));
      return Value(list);
    default:
      while (random.below(3) > 0) {
        map.put(random_text(random, pieces), random_tree(random, depth - 1));
      }
      return map;
  }
}

TEST(Value, SetMakesMapsAndFindFollowsThem) {
  Value tree;
  tree.set("a.b", Value(int64_t{1}));
  tree.set("c", Value(true));
  tree.set("a.d.e", Value(0.5));
  EXPECT_EQ(to_json(tree), R"({"a": {"b": 1, "d": {"e": 0.5}}, "c": true})");
  EXPECT_EQ(*tree.find("a.d.e"), Value(0.5, "elsewhere"));
  EXPECT_EQ(tree.find("a.b.x"), nullptr);
}

TEST(Yaml, ValuesRememberTheirLine) {
  const Value tree = parse_yaml("# note\na:\n  b: 1\n  c:\n\nd: x\n", "a.yaml");
  EXPECT_EQ(tree.find("a.b")->origin(), "a.yaml:3");
  EXPECT_EQ(tree.find("a.c")->origin(), "a.yaml:4");
}

TEST(Yaml, AnyTreeReadsBackAsItWasWritten) {
  Random random(RandomKey(1));
  for (int i = 0; i < 2000; ++i) {
    const Value tree = random_tree(random, 3);
    ASSERT_EQ(to_json(parse_yaml(to_yaml(tree), "a.yaml")), to_json(tree)) << to_yaml(tree);
  }
}

TEST(Yaml, MistakesAreLocated) {
  EXPECT_THAT(yaml_error("a: 1\nb: 2\na: 3\n"),
              AllOf(HasSubstr("'a' appears twice"), HasSubstr("a.yaml:1 and a.yaml:3")));
  EXPECT_THAT(yaml_error("a: 1\n  b: 2\n"), HasSubstr("a.yaml:2"));
  EXPECT_THAT(yaml_error("a: 'open\nb: 2\n"), HasSubstr("a quote is never closed"));
  EXPECT_THAT(yaml_error("a: !!python/object x\n"), HasSubstr("remove the tag"));
  EXPECT_THAT(yaml_error("a: &x [*x]\n"), HasSubstr("inside its own anchor"));
}

TEST(Yaml, RefusesAliasBombsAndDeepNesting) {
  EXPECT_THAT(yaml_error(chain("&k0 x", "&k# [*k@, *k@, *k@]", 40)),
              HasSubstr("limit of 100000 values or 16 MB"));
  EXPECT_THAT(yaml_error("a: " + repeat("[", 5000) + repeat("]", 5000)),
              HasSubstr("limit of 100 levels"));
  EXPECT_THAT(yaml_error(chain("&k0 x", "&k# [*k@]", 200)), HasSubstr("limit of 100 levels"));
}

TEST(Override, UnquotedPathsAndTuplesMeanWhatTheySay) {
  for (const std::string text :
       {"/자료/음성", "~/corpus", "a/epoch=9-step=8.pt", "take#2", "a;b", "(0.9,0.98)"}) {
    EXPECT_EQ(value_of("key=" + text), '"' + text + '"');
  }
  EXPECT_EQ(swept("betas=(0.9,0.98),(0.9, 0.999)"), R"x(["(0.9,0.98)", "(0.9, 0.999)"])x");
}

TEST(Override, AnIntegerPast64BitsKeepsItsDigits) {
  EXPECT_EQ(value_of("key=99999999999999999999"), R"("99999999999999999999")");
}

TEST(Override, MistakesNameTheOverrideAndARemedy) {
  const auto error = [](const std::string& text) { return user_error([&] { swept(text); }); };
  EXPECT_THAT(error("lr=[1,2"), AllOf(HasSubstr("ends too soon"), HasSubstr("at: lr=[1,2")));
  EXPECT_THAT(error("name=a&b"), AllOf(HasSubstr(R"(unexpected "&b")"), HasSubstr("quote it")));
  EXPECT_THAT(error("seed"), HasSubstr("write KEY=VALUE"));
  EXPECT_THAT(error("n=rnage(3)"), HasSubstr("did you mean 'range'?"));
  EXPECT_THAT(error("n=range(3,stpe=1)"), HasSubstr("'stpe'"));
  EXPECT_THAT(error("n=range(0,1,0)"), HasSubstr("step of 0"));
  EXPECT_THAT(error("n=range(1e18)"), HasSubstr("limit of 10000 jobs"));
  EXPECT_THAT(error("n=" + repeat("[", 100000)), HasSubstr("limit of 100 levels"));
  EXPECT_THAT(error("n=" + repeat("int(", 100000)), HasSubstr("limit of 100 levels"));
  EXPECT_THAT(error(repeat("a.", 500) + "a=1"), HasSubstr("limit of 100 levels"));
}

TEST(Override, FloatRangesHaveTheDigitsThatWereWritten) {
  EXPECT_EQ(swept("x=range(-0.3,0.25,0.1)"), "[-0.3, -0.2, -0.1, 0.0, 0.1, 0.2]");
  EXPECT_EQ(swept("x=range(1e-5,4e-5,1e-5)"), "[1e-05, 2e-05, 3e-05]");
}

TEST(Override, ShuffleKeepsTheValues) {
  EXPECT_EQ(value_of("x=sort(shuffle([3,1,4,2]))"), "[1, 2, 3, 4]");
  EXPECT_NE(swept("x=shuffle(range(50))"), swept("x=range(50)"));
}

TEST(Override, RandomTextIsRefusedOrSurvivesBeingWrittenAgain) {
  const std::vector<std::string> pieces{"a", "1", "0",    ".",    "e",    "-",     " ",      ",",
                                        "[", "]", "{a:",  "}",    "'",    "\"",    "\\",     "=",
                                        "(", ")", "${a}", "null", "str(", "sort(", "range(", "é"};
  Random random(RandomKey(2));
  int accepted = 0;
  for (int i = 0; i < 20000; ++i) {
    accepted += static_cast<int>(testing::check_override("key=" + random_text(random, pieces)));
  }
  EXPECT_GT(accepted, 2000);
}

TEST(Interpolation, RandomTextIsRefusedOrResolvesStably) {
  const std::vector<std::string> pieces{"${", "}", "a",  "b",    ".",    "[", "]",
                                        "0",  ",", "\\", "${b}", "${l",  "'", "${oc.select:",
                                        " ",  "$", "}",  "${a}", "text", ":", "${oc.decode:"};
  Random random(RandomKey(3));
  int accepted = 0;
  for (int i = 0; i < 20000; ++i) {
    accepted += static_cast<int>(testing::check_interpolation(random_text(random, pieces)));
  }
  EXPECT_GT(accepted, 2000);
}

TEST(Interpolation, EnvTypesItsValueAndOcEnvDoesNot) {
  setenv("FAIRTRAIN_TEST_RANKS", "8", 1);
  EXPECT_EQ(resolved("out:\n- ${env:FAIRTRAIN_TEST_RANKS}\n- ${oc.env:FAIRTRAIN_TEST_RANKS}"),
            R"([8, "8"])");
  unsetenv("FAIRTRAIN_TEST_RANKS");
  EXPECT_EQ(resolved("out: ${env:FAIRTRAIN_TEST_RANKS,2}"), "2");
  EXPECT_THAT(resolve_error("out: ${env:FAIRTRAIN_TEST_RANKS}"),
              HasSubstr("FAIRTRAIN_TEST_RANKS is not set"));
}

TEST(Interpolation, NowFormatsTheClock) {
  EXPECT_THAT(resolved("out: ${now:%Y-%m-%d_%H:%M}"),
              ::testing::MatchesRegex(R"("2[0-9]{3}-[0-9]{2}-[0-9]{2}_[0-9]{2}:[0-9]{2}")"));
  EXPECT_THAT(resolved("out: ${now:%S.%f_%%f}"),
              ::testing::MatchesRegex(R"("[0-9]{2}\.[0-9]{6}_%f")"));
}

TEST(Interpolation, AGroupMayReachIntoItselfThroughALink) {
  EXPECT_EQ(resolved("out: ${b}\nb:\n  x: 1\n  y: ${out.x}"), R"({"x": 1, "y": 1})");
}

TEST(Interpolation, MistakesSayWhereAndWhatToDo) {
  EXPECT_THAT(resolve_error("net: {depth: 1}\nout: ${net.dpeth}"),
              AllOf(HasSubstr("a.yaml:2"), HasSubstr("did you mean 'net.depth'?")));
  EXPECT_THAT(resolve_error("a: ???\nout: ${a}/x"), HasSubstr("add a=VALUE"));
  EXPECT_THAT(resolve_error("a: ${out}\nout: x${a}"), HasSubstr("out -> a -> out"));
}

TEST(Interpolation, RefusesWhatWouldGrowWithoutBound) {
  const std::string too_much = "limit of 100000 values or 16 MB";
  EXPECT_THAT(resolve_error(chain("x", "${k@}${k@}", 60), "k60"), HasSubstr(too_much));
  EXPECT_THAT(resolve_error(chain("x", "['${k@}', '${k@}']", 40), "k40"), HasSubstr(too_much));
  const std::string too_deep = "limit of 100 levels";
  EXPECT_THAT(resolve_error(chain("x", "${k@}", 500), "k500"), HasSubstr(too_deep));
  EXPECT_THAT(resolve_error("out: " + repeat("${", 100000)), HasSubstr(too_deep));
  EXPECT_THAT(resolve_error("a: \\${oc.decode:\\${a}}\nout: ${oc.decode:${a}}"),
              HasSubstr(too_deep));
  EXPECT_THAT(resolve_error("a: \"- \\\\${oc.create:\\\\${a}}\"\nout: ${oc.create:${a}}"),
              HasSubstr("limit of"));
}

}  // namespace
}  // namespace fairtrain::config
