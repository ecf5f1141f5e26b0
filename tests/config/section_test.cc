#include "fairtrain/config/section.h"

#include "fairtrain/base/files.h"
#include "fairtrain/config/fairseq/options.h"
#include "tests/support/files.h"

namespace fairtrain::config {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using testing::user_error;

using Numbers = std::vector<double>;
using Texts = std::vector<std::string>;

/// Declares a few options, as a small program would.
Reader declare(Reader reader) {
  Section optimization = reader.section("optimization");
  optimization.incidental().option<int64_t>("max_update", 0, "Updates to make.", at_least(0));
  optimization.option<Numbers>("lr", {0.25}, "Peak rate.", at_least(0));
  reader.section("task").option<bool>("normalize", false, "Normalise each utterance.");
  reader.section("model").choice("_name", "wav2vec_ctc", {"wav2vec_ctc", "hubert_ctc"}, "Model.");
  reader.section("model").optional<std::string>("w2v_path", "Pre-trained model.");
  reader.section("lr_scheduler").choice("_name", "fixed", {"fixed", "cosine"}, "Schedule.");
  return reader;
}

Reader reader_of(const std::string& yaml, Reader::Unknown unknown = Reader::Unknown::kCheck) {
  return Reader(parse_yaml(yaml, "a.yaml"), unknown);
}

Texts notices(const std::string& yaml) { return declare(reader_of(yaml)).finish(); }

std::string problems(const std::string& yaml) {
  return user_error([&] { notices(yaml); });
}

template <class T>
T read(const std::string& text) {
  const Reader reader = reader_of("g:\n  k: " + text);
  T value = reader.section("g").required<T>("k", "");
  reader.finish();
  return value;
}

TEST(Section, ConvertsAsFairseqUsersExpect) {
  EXPECT_EQ(read<int64_t>("1e6"), 1000000);
  EXPECT_EQ(read<int64_t>("'9007199254740993'"), 9007199254740993);
  EXPECT_EQ(read<double>("3"), 3.0);
  EXPECT_EQ(read<double>("'1e-8'"), 1e-8);
  EXPECT_EQ(read<std::string>("100"), "100");
  EXPECT_TRUE(read<bool>("'True'"));
  EXPECT_THAT(read<std::vector<int64_t>>("8"), ElementsAre(8));
  EXPECT_THAT(read<Numbers>("3e-5"), ElementsAre(3e-5));
  EXPECT_THAT(read<Numbers>("(0.9,0.98)"), ElementsAre(0.9, 0.98));
  EXPECT_THAT(read<Numbers>("'[0.9, 1]'"), ElementsAre(0.9, 1.0));
  EXPECT_THAT(read<Texts>("ltr"), ElementsAre("ltr"));
  EXPECT_THAT(read<Texts>(R"('["km", "ltr"]')"), ElementsAre("km", "ltr"));
}

TEST(Section, RefusesWhatWouldLoseMeaning) {
  EXPECT_THAT(user_error([] { read<int64_t>("2.5"); }), HasSubstr("must be an integer, not 2.5"));
  EXPECT_THAT(user_error([] { read<int64_t>("1e30"); }), HasSubstr("must be an integer"));
  EXPECT_THAT(user_error([] { read<int64_t>("true"); }), HasSubstr("must be an integer"));
  EXPECT_THAT(user_error([] { read<double>(".nan"); }), HasSubstr("must be a number"));
  EXPECT_THAT(user_error([] { read<bool>("maybe"); }), HasSubstr("must be a boolean"));
  EXPECT_THAT(user_error([] { read<Numbers>("(1,,2)"); }), HasSubstr("a list of numbers"));
  EXPECT_THAT(user_error([] { read<double>("null"); }), HasSubstr("'g.k' needs a value"));
}

TEST(Section, ReportsEveryProblemWithItsLine) {
  EXPECT_THAT(problems("optimization:\n  max_update: null\n  lr: [1, -1]\n"
                       "model:\n  w2v_path: ???\n"
                       "lr_scheduler:\n  _name: cosin\n"),
              AllOf(HasSubstr("must be an integer, not null\n  at: a.yaml:2"),
                    HasSubstr("must be at least 0, not [1, -1]\n  at: a.yaml:3"),
                    HasSubstr("'model.w2v_path' needs a value\n  at: a.yaml:5"),
                    HasSubstr("did you mean 'cosine'? Choose one of: fixed, cosine")));
}

TEST(Section, NullIsAcceptedWhereItIsFairseqsDefault) {
  const Reader reader = reader_of("common: {log_format: null}");
  EXPECT_EQ(reader.section("common").choice("log_format", "tqdm", {"tqdm", "json"}, ""), "tqdm");
  EXPECT_THAT(reader.finish(), IsEmpty());
}

TEST(Section, AKeyDeclaredTwiceIsOneOptionWithOneProblem) {
  const Reader reader = declare(declare(reader_of("optimization: {max_update: x}")));
  EXPECT_EQ(reader.options().size(), declare(Reader::describing()).options().size());
  const std::string text = user_error([&] { reader.finish(); });
  EXPECT_EQ(text.rfind("error:"), 0U) << text;
}

TEST(Section, ARuleIsReportedAtItsKeyUnlessTheValueWasRefused) {
  const Reader reader = declare(reader_of("optimization:\n  lr: 1\n  max_update: x"));
  reader.section("optimization").require(false, "lr", "too fast", "slow down");
  reader.section("optimization").require(false, "max_update", "never stops");
  EXPECT_THAT(user_error([&] { reader.finish(); }),
              AllOf(HasSubstr("too fast\n  at: a.yaml:2\n  fix: slow down"),
                    Not(HasSubstr("never stops"))));
}

TEST(Section, IsSetMeansThatTheUserGaveAValue) {
  const Section common = reader_of("common:\n  a: 0\n  b: null\n  c: ${.b}").section("common");
  EXPECT_TRUE(common.is_set("a"));
  for (const char* key : {"b", "c", "seed"}) EXPECT_FALSE(common.is_set(key)) << key;
}

TEST(Reader, InterpolationsReachFairseqsDefaults) {
  const Reader reader = reader_of(
      "dataset: {max_tokens: 5}\nmodel: {_name: hubert}\n"
      "g:\n  k: ${common.seed}-${dataset.max_tokens_valid}-${model.mask_prob}");
  EXPECT_EQ(reader.section("g").required<std::string>("k", ""), "1-5-0.65");
}

TEST(Reader, AStoredConfigMayHaveGapsAndOtherKeys) {
  const Reader reader =
      declare(reader_of("optimization:\n  max_update: null\n  lr: ???\n  odd: ${nowhere}\nx: 1",
                        Reader::Unknown::kIgnore));
  EXPECT_THAT(reader.finish(), IsEmpty());
  EXPECT_EQ(to_json(*reader.effective().find("optimization")),
            R"({"max_update": 0, "lr": [0.25]})");
}

TEST(Reader, TheDigestFollowsOnlyValuesThatMatter) {
  const auto digest = [](const std::string& options) {
    return declare(reader_of("optimization: {" + options + "}")).digest();
  };
  EXPECT_THAT(digest(""), ::testing::MatchesRegex("[0-9a-f]{8}"));
  EXPECT_EQ(digest(""), digest("lr: 0.25, max_update: 9"));
  EXPECT_NE(digest(""), digest("lr: 0.5"));
}

TEST(Reader, ANewOptionAtItsDefaultKeepsTheDigest) {
  const Reader reader = declare(reader_of("optimization: {lr: 0.5}"));
  const std::string before = reader.digest();
  reader.section("optimization").option("added_later", 1.5, "");
  EXPECT_EQ(reader.digest(), before);
}

TEST(Reader, DescribingListsWhatIsDeclared) {
  const Reader reader = declare(Reader::describing());
  reader.section("task").required<std::string>("data", "Folder.");
  reader.section("task").require(false, "data", "ignored");
  EXPECT_THAT(reader.finish(), IsEmpty());

  const std::vector<OptionInfo> options = reader.options();
  ASSERT_EQ(options.size(), 7U);
  EXPECT_TRUE(options[0].incidental);
  EXPECT_EQ(options[1].key, "optimization.lr");
  EXPECT_EQ(options[1].type, "list of numbers");
  EXPECT_EQ(to_json(options[1].fallback), "[0.25]");
  EXPECT_EQ(options[1].help, "Peak rate.");
  EXPECT_EQ(options[1].range.lowest, 0);
  EXPECT_THAT(options[3].choices, ElementsAre("wav2vec_ctc", "hubert_ctc"));
  EXPECT_TRUE(options[4].fallback.is_null());
  EXPECT_TRUE(options[6].fallback.is_missing());
}

TEST(Undeclared, ATypoGetsTheRightKey) {
  for (const char* yaml : {"optimization: {max_updat: 5}", "optimisation: {max_update: 5}",
                           "dataset: {max_update: 5}", "max_update: 5"}) {
    EXPECT_THAT(problems(yaml),
                AllOf(HasSubstr("did you mean 'optimization.max_update'?"), Not(HasSubstr("+"))));
  }
  EXPECT_THAT(problems("optimization.lr: 1"), HasSubstr("has a dot in it"));
  EXPECT_THAT(problems("optimization: 5"), HasSubstr("'optimization' is a group of options"));
}

TEST(Undeclared, AnOptionOfAnotherComponentSaysWhose) {
  EXPECT_THAT(problems("lr_scheduler: {_name: cosine, phase_ratio: [1, 0, 0]}"),
              HasSubstr("it belongs to lr_scheduler._name=tri_stage"));
  EXPECT_THAT(problems("lr_scheduler: {_name: tristage, phase_ratio: [1, 0, 0]}"),
              Not(HasSubstr("phase_ratio")));
}

TEST(Undeclared, FairseqsOptionsAreSilentAtTheirDefault) {
  EXPECT_THAT(notices("common: {_name: null, amp: false, user_dir: null}\n"
                      "distributed_training: {find_unused_parameters: true}\n"
                      "optimizer: {adam_betas: '(0.9, 0.999)'}\n"
                      "task: {normalize: true, eval_wer_config: {beam: 5}}\n"
                      "model: {normalize: true, w2v_args: null}\n"
                      "optimization: {lr: 3e-5}\n"
                      "lr_scheduler: {lr: [0.00003]}\n"
                      "bpe: null"),
              IsEmpty());
}

TEST(Undeclared, OthersGetANoticeOrAnErrorByTheirEffect) {
  EXPECT_THAT(notices("common: {wandb_project: asr}\ngeneration: {beam: 1}"),
              ElementsAre("common.wandb_project=asr (a.yaml:1) has no effect in fairtrain",
                          HasSubstr("'generation'")));
  EXPECT_THAT(problems("optimization: {use_bmuf: true}"),
              HasSubstr("optimization.use_bmuf=true, which would change the result"));
  EXPECT_THAT(problems("model: {normalize: true}"), HasSubstr("always follows ${task.normalize}"));
  EXPECT_THAT(problems("ema: {store_ema: true}"), HasSubstr("ema.store_ema"));
}

TEST(Undeclared, OfAPretrainingConfigOnlyTheEncoderMatters) {
  EXPECT_THAT(notices("model: {w2v_args: {model: {num_negatives: 5}, task: {sample_rate: 16000}}}"),
              ElementsAre(HasSubstr("model.w2v_args.model.num_negatives=5")));
  EXPECT_THAT(problems("model: {w2v_args: {model: {layer_type: conformer}}}"),
              HasSubstr("would change the result"));
  EXPECT_THAT(notices("model: {_name: hubert_ctc, w2v_args: {model: {skip_masked: false}}}"),
              IsEmpty());
  EXPECT_THAT(problems("model: {w2v_args: {model: {skip_masked: false}}}"),
              HasSubstr("unknown option"));
}

TEST(Undeclared, AUsersOwnKeyMustServeAnInterpolation) {
  EXPECT_THAT(notices("paths: {root: /x}\nmodel:\n  w2v_path: ${paths.root}/a.pt"), IsEmpty());
  EXPECT_THAT(problems("paths: {root: /x}"), HasSubstr("unknown option 'paths.root'"));
}

/// An option's default in defaults.json, in the form that the table has it.
Value recorded_default(const Value& option) {
  for (const char* field : {"default", "interpolation"}) {
    if (const Value* value = option.child(field)) return *value;
  }
  const Value* keys = option.child("keys");
  if (keys == nullptr) return Value(std::string("???"));
  Value::Map nested;
  for (const auto& [name, inner] : *keys->get<Value::Map>()) {
    nested.emplace_back(name, recorded_default(inner));
  }
  return Value(nested);
}

TEST(FairseqOptions, EqualThoseRecordedFromFairseq) {
  Value recorded = parse_yaml(read_file(testing::fixture("fairseq/defaults.json")), "json");
  const Value text = parse_yaml(read_file(testing::fixture("text/defaults.json")), "json");
  for (const char* group : {"task", "criterion"}) {
    for (const auto& [name, options] : *text.child(group)->get<Value::Map>())
      recorded.child(group)->put(name, options);
  }
  // tests/models/transformer/shape_test.cc covers the text models.
  std::vector<FairseqGroup> ours = fairseq_groups();
  std::erase_if(ours, [](const FairseqGroup& group) { return group.component.ends_with('*'); });
  size_t groups = 0;
  for (const auto& [name, group] : *recorded.get<Value::Map>()) {
    groups += has_components(name) ? group.get<Value::Map>()->size() : 1;
  }
  EXPECT_EQ(ours.size(), groups);

  for (const FairseqGroup& group : ours) {
    const std::string path = join_path(group.group, group.component);
    ASSERT_NE(recorded.find(path), nullptr) << path;
    const Value::Map& options = *recorded.find(path)->get<Value::Map>();
    EXPECT_EQ(group.options.size(), options.size()) << path;
    for (const auto& [name, option] : options) {
      ASSERT_NE(group.find(name), nullptr) << path << '.' << name;
      EXPECT_EQ(to_json(group.find(name)->fallback), to_json(recorded_default(option)))
          << path << '.' << name;
    }
  }
}

}  // namespace
}  // namespace fairtrain::config
