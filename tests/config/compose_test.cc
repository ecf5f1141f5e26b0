// What the trainer gets beyond Hydra's rules. tests/fixtures/hydra/check.py tests those.

#include "fairtrain/config/hydra/compose.h"

#include "fairtrain/config/section.h"
#include "tests/support/files.h"

namespace fairtrain::config {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using testing::user_error;

using Texts = std::vector<std::string>;

Value compose_job(const Request& request) {
  return compose_jobs(request, false).jobs.front().config;
}

class Compose : public ::testing::Test {
 protected:
  /// A request for the config `main`, which holds `yaml`.
  Request request(std::string_view yaml, Texts overrides = {}) const {
    folder_.write("main.yaml", yaml);
    return {folder_.path(), "main", std::move(overrides)};
  }

  static std::string shown(const Request& request, bool resolve = false) {
    return to_json(printable_job(compose_job(request), resolve));
  }

  static std::string error(const Request& request) {
    return user_error([&] { notices(request); });
  }

  static Texts notices(const Request& request) {
    const Reader reader(compose_job(request));
    reader.section("optimization").option<int64_t>("max_update", 0, "");
    reader.section("task").optional<std::string>("data", "");
    reader.section("hydra.run").optional<std::string>("dir", "");
    return reader.finish();
  }

  static std::optional<std::string> run_dir(const Value& config) {
    return Reader(config).section("hydra.run").optional<std::string>("dir", "");
  }

  const testing::TempFolder& folder() const { return folder_; }

 private:
  testing::TempFolder folder_;
};

TEST_F(Compose, AKeyThatNoFileSetsWorksWithOrWithoutPlus) {
  for (const char* text : {"optimization.max_update=5", "+optimization.max_update=5"}) {
    EXPECT_EQ(shown(request("", {text})), R"({"optimization": {"max_update": 5}})");
    EXPECT_THAT(notices(request("", {text})), IsEmpty());
  }
}

TEST_F(Compose, ATypoIsReportedAtItsOverride) {
  for (const std::string text : {"optimization.max_updat=5", "+optimization.max_updat=5"}) {
    EXPECT_EQ(error(request("", {text})),
              "error: unknown option 'optimization.max_updat'\n  at: " + text +
                  "\n  fix: did you mean 'optimization.max_update'?");
  }
}

TEST_F(Compose, PlusOnAKeyThatIsSetShowsBothSpellings) {
  EXPECT_THAT(
      error(request("task: {data: a}", {"+task.data=b"})),
      AllOf(HasSubstr("main.yaml:1"), HasSubstr("write task.data=b"), HasSubstr("++task.data=b")));
}

TEST_F(Compose, TheOverrideGroupIsRefusedWithTheOverrideToUse) {
  EXPECT_THAT(error(request("", {"+override.distributed_training.distributed_world_size=8"})),
              AllOf(HasSubstr("would do nothing"),
                    HasSubstr("write distributed_training.distributed_world_size=8")));
}

TEST_F(Compose, RecipesShareParts) {
  folder().write("common/ctc.yaml", "# @package _global_\ncommon: {seed: 2, fp16: true}\n");
  EXPECT_EQ(shown(request("defaults: [common/ctc, _self_]\ncommon: {seed: 3}", {"common.cpu=1"})),
            R"({"common": {"seed": 3, "fp16": true, "cpu": 1}})");
}

TEST_F(Compose, ARecipeInASubfolderStaysAtTheTop) {
  folder().write("finetuning/base.yaml", "# @package _group_\ncommon: {seed: 2}\n");
  EXPECT_EQ(shown({folder().path(), "finetuning/base", {}}), R"({"common": {"seed": 2}})");
}

TEST_F(Compose, FairseqsComponentsAreConfigGroups) {
  EXPECT_EQ(shown(request("defaults:\n- criterion: ctc", {"+lr_scheduler=cosine"})),
            R"({"criterion": {"_name": "ctc"}, "lr_scheduler": {"_name": "cosine"}})");
}

TEST_F(Compose, TheSearchPathAddsFolders) {
  const testing::TempFolder other;
  other.write("site/lab.yaml", "nodes: 2");
  EXPECT_EQ(shown(request("defaults:\n- site: lab",
                          {"hydra.searchpath=['file://" + other.path().string() + "']"})),
            R"({"site": {"nodes": 2}})");
}

TEST_F(Compose, ALauncherGivesANoticeAndIsNeverResolved) {
  for (const char* yaml : {"defaults:\n- override hydra/launcher: submitit_slurm",
                           "defaults:\n- hydra/launcher: submitit_slurm",
                           "hydra:\n  launcher:\n    name: ${nowhere}"}) {
    EXPECT_THAT(notices(request(yaml)), ElementsAre(HasSubstr("the job runs locally")));
  }
}

TEST_F(Compose, AMisspeltHydraKeyGivesANotice) {
  EXPECT_THAT(notices(request("", {"hydra.run.dri=x"})),
              ElementsAre(HasSubstr("did you mean 'hydra.run.dir'?")));
}

TEST_F(Compose, TheRunFolderIsUnsetUnlessGiven) {
  EXPECT_EQ(run_dir(compose_job(request("hydra:\n  run:\n    dir: ???"))), std::nullopt);
  EXPECT_THAT(error(request("task:\n  data: ${hydra:runtime.output_dir}")),
              HasSubstr("'hydra.run.dir' is not set"));
}

TEST_F(Compose, TheRunFolderMayNameTheOverrides) {
  const Value config = compose_job(
      request("hydra:\n"
              "  run:\n"
              "    dir: ${hydra:job.config_name}/${hydra.job.override_dirname}\n"
              "  job:\n"
              "    config:\n"
              "      override_dirname: {kv_sep: '-', item_sep: __, exclude_keys: [task.data]}\n",
              {"b.x=2", "task.data=/x", "+a.x=1", "hydra.verbose=true"}));
  EXPECT_EQ(run_dir(config), "main/+a.x-1__b.x-2");
}

TEST_F(Compose, AUsersOwnKeyIsAllowedAfterAnOverrideReplacesItsUse) {
  EXPECT_THAT(notices(request("root: /x\ntask:\n  data: ${root}/a", {"task.data=/y"})), IsEmpty());
}

TEST_F(Compose, ResolvingKeepsMissingValuesAndUsesFairseqsDefaults) {
  EXPECT_EQ(shown(request("a: ???\nb: ${common.seed}\nc: ${hydra:job.config_name}"), true),
            R"({"a": "???", "b": 1, "c": "main"})");
}

TEST_F(Compose, EachJobOfASweepHasItsOverridesAndFolder) {
  const Request sweep =
      request("", {"hydra.sweep.dir=runs", "optimization.lr=[1e-5],[3e-5]", "task.data='a,b',c"});
  const Jobs result = compose_jobs(sweep, true);
  EXPECT_TRUE(result.multirun);
  ASSERT_EQ(result.jobs.size(), 4U);
  const Job& third = result.jobs[2];
  EXPECT_THAT(third.overrides,
              ElementsAre("hydra.sweep.dir=runs", "optimization.lr=[3e-05]", "task.data='a,b'"));
  EXPECT_EQ(run_dir(third.config), "runs/2");
  EXPECT_EQ(to_json(printable_job(third.config, false)), shown(request("", third.overrides)));
  EXPECT_FALSE(compose_jobs(request(""), false).multirun);
}

TEST_F(Compose, BadSweepsAreRefusedBeforeAnyJob) {
  EXPECT_THAT(error(request("", {"optimization.lr=1,2"})),
              AllOf(HasSubstr("--multirun"), HasSubstr("optimization.lr=[1,2]")));
  EXPECT_THAT(error(request("", {"a=1,2"})),
              AllOf(HasSubstr("--multirun"), ::testing::Not(HasSubstr("[1,2]"))));
  const auto sweep_error = [this](const Texts& overrides) {
    return user_error([&] { compose_jobs(request("", overrides), true); });
  };
  EXPECT_THAT(sweep_error({"a=range(101)", "b=range(100)"}), HasSubstr("limit of 10000 jobs"));
  EXPECT_THAT(sweep_error({"a=range(5,1)"}), HasSubstr("no job would run"));
}

TEST_F(Compose, AMissingFileListsThoseThatExist) {
  request("");
  EXPECT_THAT(error({folder().path(), "mian", {}}), HasSubstr("did you mean 'main'?"));
  EXPECT_THAT(error({folder().path() / "absent", "main", {}}), HasSubstr("no such config folder"));
}

TEST_F(Compose, RefusesIncludeCyclesAndBombs) {
  folder().write("other.yaml", "defaults: [main]");
  EXPECT_THAT(error(request("defaults: [other]")), HasSubstr("main -> other -> main"));

  for (int i = 0; i < 40; ++i) {
    folder().write(fmt::format("f{}.yaml", i), fmt::format("defaults: [f{0}, f{0}]", i + 1));
  }
  folder().write("f40.yaml", "a: 1");
  EXPECT_THAT(error(request("defaults: [f0]")), HasSubstr("limit of 1000 files"));
}

TEST_F(Compose, RefusesAHugeFileUnread) {
  const Request huge = request("");
  std::filesystem::resize_file(folder().path() / "main.yaml", 17U << 20U);
  EXPECT_THAT(error(huge), AllOf(HasSubstr("limit of 16 MB"), Not(HasSubstr("YAML"))));
}

}  // namespace
}  // namespace fairtrain::config
