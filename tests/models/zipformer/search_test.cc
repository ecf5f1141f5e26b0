#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/randn.h>
#include <c10/core/GradMode.h>
#include <gmock/gmock.h>

#include "fairtrain/core/upload.h"
#include "fairtrain/data/cuts/cut_features.h"
#include "fairtrain/models/zipformer/chunk_stream.h"
#include "fairtrain/search/transducer_search.h"
#include "tests/models/zipformer/recorded.h"

namespace fairtrain::zipformer {
namespace {

at::Tensor filter_banks_of(const std::string& id, int64_t silent_frames) {
  data::FilterBanks values = data::read_filter_banks(recorded_cut(id), /*from_audio=*/false);
  values.insert(values.end(), silent_frames * audio::KaldiFilterBank::kBins,
                audio::KaldiFilterBank::kSilence);
  return upload(values, at::kCPU).view({-1, audio::KaldiFilterBank::kBins});
}

Batch batch_of(const at::Tensor& filter_banks) {
  return {{0}, {{std::string(kFilterBanks), {filter_banks.unsqueeze(0), {filter_banks.size(0)}}}}};
}

Json column_of(const std::vector<search::Emission>& emissions, int64_t search::Emission::* column) {
  Json values = Json::array();
  for (const search::Emission& emission : emissions) values.push_back(emission.*column);
  return values;
}

TEST(Searches, FindIcefallsTokensAtItsFramesInOneBatch) {
  const c10::NoGradGuard no_gradients;
  for (const std::string name : {"noncausal", "causal"}) {
    const auto model = StoredModel::read(recorded_files(name)).build({});
    const Json utterances = recorded_facts("search/" + name)["utterances"];
    std::vector<Batch> rows;
    for (const Json& utterance : utterances)
      rows.push_back(batch_of(filter_banks_of(utterance["cut"], model->format().tail_frames)));
    const int64_t count = std::ssize(rows);
    search::TransducerSearch greedy(*model, count, 1), beam(*model, count, 4),
        ctc(*model, count, 1, /*by_ctc=*/true);
    for (search::TransducerSearch* each : {&greedy, &beam, &ctc})
      each->advance(model->encode(Batch::join(rows)));

    for (int64_t i = 0; i < count; ++i) {
      const Json& expected = utterances[i];
      SCOPED_TRACE(fmt::format("{} {}", name, expected["cut"].dump()));
      std::vector<double> scores;
      for (const Json& hypothesis : expected["beam4"]["final"])
        scores.push_back(hypothesis["log_prob"]);
      std::ranges::sort(scores, std::greater());
      ASSERT_EQ(beam.hypotheses(i).size(), scores.size());
      for (size_t place = 0; place < scores.size(); ++place)
        EXPECT_NEAR(beam.hypotheses(i)[place].score, scores[place], 7e-5);
      for (const auto& [method, each] : {std::pair{"greedy", &greedy}, {"beam4", &beam}}) {
        const std::vector<search::Emission> found = each->finish(i);
        EXPECT_EQ(column_of(found, &search::Emission::symbol), expected[method]["tokens"])
            << method;
        EXPECT_EQ(column_of(found, &search::Emission::frame), expected[method]["frames"]) << method;
      }
      EXPECT_EQ(column_of(ctc.finish(i), &search::Emission::symbol), expected["ctc_greedy"]);
    }
  }
}

TEST(Streams, HaveIcefallsOutputAndState) {
  const c10::NoGradGuard no_gradients;
  const auto model = StoredModel::read(recorded_files("causal")).build({});
  const NamedTensors expected = recorded_tensors("search/streaming");
  const int64_t chunk = model->chunking_of({}).size,
                steps = 2 * expected.at("encoder_out").size(0) / chunk;
  const at::Tensor input = filter_banks_of("valid_03", 1000).narrow(0, 0, 2 * chunk * steps + 13);
  const std::unique_ptr<EncoderStream> stream = model->begin_stream();
  const at::Tensor first = stream->advance(input.slice(0, 0, 4 * chunk + 13), /*last=*/false);

  const StreamState& state = dynamic_cast<const ChunkStream&>(*stream).state();
  EXPECT_EQ(state.frames, expected.at("state.processed").item<int64_t>());
  EXPECT_LE(largest_difference(state.front_end.permute({0, 3, 1, 2}).slice(1, 0, {}, 8),
                               expected.at("state.embed_8")),
            3e-4);
  for (const auto& [number, layer] : {std::pair{0, state.stacks[0][0]}, {3, state.stacks[2][0]}}) {
    const NamedTensors ours{{"key", layer.keys.transpose(0, 1)},
                            {"nonlin_attn", layer.gated_values.unsqueeze(0)},
                            {"val1", layer.values[0].transpose(0, 1)},
                            {"val2", layer.values[1].transpose(0, 1)},
                            {"conv1", layer.convolution_inputs[0].transpose(1, 2)},
                            {"conv2", layer.convolution_inputs[1].transpose(1, 2)}};
    for (const auto& [name, values] : ours)
      EXPECT_LE(largest_difference(values, expected.at(fmt::format("state.{}.{}", number, name))),
                3e-4)
          << name;
  }
  const at::Tensor rest = stream->advance(input.slice(0, 4 * chunk + 13), /*last=*/false);
  EXPECT_LE(largest_difference(at::cat({first, rest}), expected.at("encoder_out")), 3e-4);
}

TEST(Streams, EqualTheWholeRecordingToTheLastFrame) {
  const c10::NoGradGuard no_gradients;
  const at::Tensor speech =
      at::cat({filter_banks_of("valid_03", 0), filter_banks_of("valid_01", 0)});
  for (const auto& [size, left] : {std::pair<int64_t, int64_t>{16, 32}, {8, 20}, {32, 0}}) {
    const config::Value options(config::Value::Map{{"chunk_size", config::Value(size)},
                                                   {"left_context_frames", config::Value(left)}});
    const auto model = StoredModel::read(recorded_files("causal"), options).build({});
    for (const int64_t frames : {9, 20, 39, 41, 44, 45, 46, 71, 109, 110, 250}) {
      const at::Tensor input = speech.narrow(0, 0, frames);
      const std::unique_ptr<EncoderStream> stream = model->begin_stream();
      std::vector<at::Tensor> outputs;
      for (const at::Tensor& portion : input.split(23))
        outputs.push_back(stream->advance(portion, /*last=*/false));
      outputs.push_back(stream->advance(input.narrow(0, 0, 0), /*last=*/true));
      EXPECT_LE(largest_difference(at::cat(outputs), model->encode(batch_of(input)).values), 3e-4)
          << size << " " << frames;
    }
  }
}

TEST(Searches, SettleAnEndlessStreamAsTheyGo) {
  const c10::NoGradGuard no_gradients;
  const auto model = StoredModel::read(recorded_files("causal")).build({});
  // It then emits all the time, and is seldom sure of what.
  model->parameters().value(*model->parameters().find("joiner.output_linear.bias"))[0].sub_(8);
  const Packed frames = model->encode(batch_of(filter_banks_of("valid_03", 0)));
  search::TransducerSearch beam(*model, 1, 8);
  int64_t settled = 0;
  for (int64_t done = frames.lengths[0]; done < 4 * search::TransducerSearch::kLongestDispute;
       done += frames.lengths[0]) {
    beam.advance(frames);
    settled += std::ssize(beam.take_settled(0));
    for (const auto& hypothesis : beam.hypotheses(0)) {
      ASSERT_TRUE(hypothesis.open.empty() || hypothesis.open.front().frame >=
                                                 done - search::TransducerSearch::kLongestDispute);
    }
  }
  EXPECT_GT(settled, 100);
}

}  // namespace
}  // namespace fairtrain::zipformer
