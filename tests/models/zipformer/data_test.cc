#include <numeric>
#include <set>

#include <ATen/ops/ones.h>
#include <gmock/gmock.h>
#include <zlib.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/data/cuts/cut_features.h"
#include "fairtrain/data/cuts/duration_buckets.h"
#include "fairtrain/data/cuts/feature_files.h"
#include "fairtrain/data/cuts/packed_lines.h"
#include "fairtrain/data/cuts/spec_augment.h"
#include "fairtrain/text/transducer_tokens.h"
#include "tests/models/zipformer/recorded.h"

namespace fairtrain::zipformer {
namespace {

using audio::KaldiFilterBank;

at::Tensor as_frames(const data::FilterBanks& values) {
  return upload(values, at::kCPU).view({-1, KaldiFilterBank::kBins});
}

std::string from_hex(const std::string& hex) {
  std::string bytes;
  for (size_t i = 0; i < hex.size(); i += 2)
    bytes += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
  return bytes;
}

TEST(Lilcom, GivesTheRecordedValuesAndRefusesEveryShorterChunk) {
  for (const Json& chunk : recorded_facts("tables/lilcom")) {
    std::vector<float> expected;
    for (const Json& row : chunk["values"]) expected.insert(expected.end(), row.begin(), row.end());
    const std::string bytes = from_hex(chunk["hex"]);
    const int64_t columns = std::ssize(chunk["values"][0]);
    EXPECT_EQ(data::decompress_lilcom(bytes, columns), expected) << chunk["name"];
    for (size_t size = 0; size < bytes.size(); size += 3) {
      EXPECT_THAT(
          testing::user_error([&] { data::decompress_lilcom(bytes.substr(0, size), columns); }),
          ::testing::HasSubstr("damaged"));
    }
  }
}

TEST(Cuts, HaveLhotsesFeaturesAndTokens) {
  const auto pieces = text::PieceModel::read(recorded("lang/bpe.model"));
  const text::Dictionary tokens = text::transducer_tokens(pieces);
  EXPECT_EQ(tokens, text::read_transducer_tokens(recorded("lang/tokens.txt")));
  const Json all = recorded_facts("fbank/expected");
  for (const auto& [id, facts] : all.items()) {
    SCOPED_TRACE(id);
    const data::Cut cut = recorded_cut(id);
    const data::FilterBanks values = data::read_filter_banks(cut, /*from_audio=*/false);
    EXPECT_EQ(data::frames_in(values), facts["frames"]);
    EXPECT_NEAR(std::reduce(values.begin(), values.end(), 0.0), facts["sum"].get<double>(),
                1e-5 * values.size());
    if (facts.contains("crc32")) {
      EXPECT_EQ(
          crc32(0, reinterpret_cast<const Bytef*>(values.data()), sizeof(float) * values.size()),
          facts["crc32"]);
    }
    if (facts.contains("tokens")) {
      EXPECT_EQ(Json(tokens.encode(pieces.split(cut.text.value_or("")))), facts["tokens"]);
    }
  }
}

TEST(Cuts, MatchFrameByFrameWhetherStoredMixedOrComputed) {
  for (const auto& [name, expected] : recorded_tensors("fbank/expected")) {
    const bool from_audio = name.starts_with("fbank");
    const at::Tensor values = as_frames(
        data::read_filter_banks(recorded_cut(name.substr(name.find('.') + 1)), from_audio));
    EXPECT_LE(
        largest_difference(values.slice(1, 0, {}, name.find("_8.") != name.npos ? 8 : 1), expected),
        from_audio ? 4e-3 : 1e-5)
        << name;
  }
}

TEST(FilterBanks, AreTheSameInAnyPortions) {
  Random random(RandomKey(1));
  for (const int64_t length : {0, 79, 80, 130, 281, 1000, 5039, 5040}) {
    std::vector<float> samples(length);
    for (float& sample : samples) sample = static_cast<float>(random.normal(0, 0.1));
    KaldiFilterBank bank;
    std::vector<float> streamed;
    for (std::span<const float> left = samples; !left.empty();) {
      const size_t count = std::min<size_t>(random.below(500), left.size());
      std::ranges::copy(bank.advance(left.first(count), /*last=*/false),
                        std::back_inserter(streamed));
      left = left.subspan(count);
    }
    std::ranges::copy(bank.advance({}, /*last=*/true), std::back_inserter(streamed));
    EXPECT_EQ(streamed, KaldiFilterBank::of(samples)) << length;
    EXPECT_EQ(data::frames_in(streamed), (length + 80) / 160);
  }
}

TEST(SpecAugment, WarpsAsLhotse) {
  const NamedTensors tensors = recorded_tensors("units/modules");
  const Json facts = recorded_facts("units/modules")["time_warp"];
  const at::Tensor values = tensors.at("time_warp.x").clone();
  data::warp_time(std::span(values.data_ptr<float>(), values.numel()), values.size(1),
                  facts["centre"], facts["moved_to"]);
  EXPECT_LE(largest_difference(values, tensors.at("time_warp.y")), 7e-5);
}

TEST(SpecAugment, MasksAsMuchAsLhotse) {
  constexpr int64_t kCalls = 1000;
  for (const Json& facts : recorded_facts("tables/spec_augment")) {
    const int64_t frames = facts["frames"];
    std::map<std::string, double> means;
    for (int64_t call = 0; call < kCalls; ++call) {
      const at::Tensor values = at::ones({frames, KaldiFilterBank::kBins});
      values[0][0] = 1000;  // The mean then differs from every value.
      data::spec_augment(std::span(values.data_ptr<float>(), values.numel()), frames, /*warp=*/0,
                         RandomKey(call));
      const at::Tensor hit = values.gt(1).logical_and(values.lt(1000));
      means["untouched"] += hit.any().item<bool>() ? 0 : 1.0 / kCalls;
      means["bins_masked"] += hit.all(0).to(at::kDouble).mean().item<double>() / kCalls;
      means["frames_masked"] += hit.all(1).to(at::kDouble).mean().item<double>() / kCalls;
    }
    // Four standard errors of the difference between two such means.
    for (const auto& [name, mean] : means)
      EXPECT_NEAR(mean, facts[name][0].get<double>(),
                  4 * facts[name][1].get<double>() * std::sqrt(2.0 / kCalls))
          << name;
  }
}

TEST(Buckets, UseEachCutOnceWithinTheLimitAndPadLittle) {
  Random random(RandomKey(1));
  std::vector<int64_t> sizes(20'000), order(sizes.size());
  for (int64_t& size : sizes) size = 100 + random.below(1900);
  std::iota(order.begin(), order.end(), 0);
  std::multiset<int64_t> used;
  double padded = 0;
  for (const data::Microbatch& ids :
       data::batch_in_buckets(order, sizes, {.max_samples = 20'000}, 30)) {
    const int64_t size =
        std::ssize(ids) * sizes[std::ranges::max(ids, {}, [&](int64_t id) { return sizes[id]; })];
    EXPECT_LE(size, 20'000);
    padded += size;
    used.insert(ids.begin(), ids.end());
  }
  EXPECT_EQ(std::vector(used.begin(), used.end()), order);
  EXPECT_LT(padded / std::reduce(sizes.begin(), sizes.end()), 1.05);
}

TEST(PackedLines, FindEachLineOfALargeFileAndKnowItsNumber) {
  const testing::TempFolder folder;
  std::string text;
  for (int line = 0; line < 10'000; ++line)
    text += fmt::format("{}line {}\r\n", line == 7 ? "\n \n" : "", line);
  const data::PackedLines lines(folder.write("lines", text));
  ASSERT_EQ(lines.size(), 10'000);
  for (const int64_t index : {0, 6, 7, 31, 32, 8191, 8192, 9999}) {
    EXPECT_EQ(lines.line(index), fmt::format("line {}", index));
    EXPECT_EQ(lines.number_of(index), index + (index < 7 ? 1 : 3));
  }
}

}  // namespace
}  // namespace fairtrain::zipformer
