#include "fairtrain/tuning/finding_cache.h"

#include "fairtrain/base/files.h"
#include "tests/support/files.h"

namespace fairtrain::tuning {
namespace {

class Cache : public ::testing::Test {
 protected:
  testing::TempFolder folder;
  Site site{.card = "A", .cache_folder = folder.path() / "cache", .judges_speed = true};
  FindingCache cache{site, "print"};
  Trial trial{{TunedOp::kAttention, {12, 64}, 0.1}, at::kHalf};
  Finding agrees{Outcome::kAgrees, "", 0.001, 0.004, {1, 2, 3}};
};

TEST_F(Cache, AnswersOnlyForTheSameUsePrecisionAndFingerprint) {
  cache.keep(trial, agrees);
  const std::optional<Finding> found = FindingCache(site, "print").find(trial);
  ASSERT_TRUE(found);
  EXPECT_TRUE(Finding::fields(*found) == Finding::fields(agrees));

  EXPECT_FALSE(FindingCache(site, "other print").find(trial));
  EXPECT_FALSE(cache.find({trial.use, at::kBFloat16}));
  EXPECT_FALSE(cache.find({{TunedOp::kAttention, {16, 64}, 0.1}, at::kHalf}));
  EXPECT_FALSE(cache.find({{TunedOp::kAttention, {12, 64}, 0}, at::kHalf}));
  EXPECT_FALSE(cache.find({{TunedOp::kAttention, {12, 64}, 0.1, false}, at::kHalf}));
  cache.clear();
  EXPECT_FALSE(cache.find(trial));
}

TEST_F(Cache, KeepsNoPassingFailureForGood) {
  cache.keep(trial, {Outcome::kUntried});
  EXPECT_FALSE(cache.find(trial));

  const auto outlasts_a_day = [&](const Finding& finding) {
    cache.keep(trial, finding);
    EXPECT_TRUE(cache.find(trial));
    return cache.find(trial, std::chrono::system_clock::now() + std::chrono::hours(25)).has_value();
  };
  EXPECT_TRUE(outlasts_a_day(agrees));
  EXPECT_TRUE(outlasts_a_day({Outcome::kDisagrees}));
  EXPECT_TRUE(outlasts_a_day({Outcome::kNotServed}));
  EXPECT_FALSE(outlasts_a_day({Outcome::kFailed, "it did not finish"}));
  EXPECT_FALSE(outlasts_a_day({.outcome = Outcome::kAgrees, .times = {2, 1, 1}}));
}

TEST_F(Cache, TakesADamagedFileForAbsentAndReplacesIt) {
  cache.keep(trial, agrees);
  const std::vector<std::filesystem::path> files = files_under(site.cache_folder);
  ASSERT_EQ(files.size(), 1);
  const std::string whole = read_file(files.front());
  std::string one_byte_changed = whole;
  ++one_byte_changed.back();
  for (const std::string& damaged : {std::string(), whole.substr(0, whole.size() / 2),
                                     one_byte_changed, std::string(99, '\0')}) {
    write_file(files.front(), damaged);
    EXPECT_FALSE(cache.find(trial)) << damaged;
  }
  cache.keep(trial, agrees);
  EXPECT_TRUE(cache.find(trial));
}

TEST_F(Cache, DoesWithoutAFolder) {
  for (const std::filesystem::path& place : {folder.write("a file", ""), std::filesystem::path()}) {
    site.cache_folder = place;
    FindingCache nowhere(site, "print");
    nowhere.keep(trial, agrees);
    EXPECT_FALSE(nowhere.find(trial));
    nowhere.clear();
  }
}

TEST_F(Cache, TheFingerprintFollowsTheCardAndTheProgramsBytes) {
  site.examiner = {folder.write("program", "one build")};
  const std::string first = site.fingerprint();
  site.examiner = {folder.write("copy", "one build")};
  EXPECT_EQ(site.fingerprint(), first);
  site.examiner = {folder.write("program", "new build")};
  const std::string rebuilt = site.fingerprint();
  EXPECT_NE(rebuilt, first);
  site.card = "B";
  EXPECT_NE(site.fingerprint(), rebuilt);
}

}  // namespace
}  // namespace fairtrain::tuning
