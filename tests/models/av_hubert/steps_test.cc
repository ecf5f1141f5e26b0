// Single batches through the recorded checkpoints: outputs, losses, gradients and searches.

#include <ATen/ops/cat.h>

#include "fairtrain/capabilities/frame_classifier.h"
#include "fairtrain/models/av_hubert/unit_model.h"
#include "fairtrain/ops/packing.h"
#include "fairtrain/search/beam_search.h"
#include "fairtrain/tasks/audio/waveforms.h"
#include "fairtrain/tasks/clips/clip_batch.h"
#include "fairtrain/tasks/clips/clip_dataset.h"
#include "tests/models/av_hubert/recorded.h"

namespace fairtrain::av_hubert {
namespace {

using testing::to_vector;

constexpr double kOutputTolerance = 1e-4;

/// The names of the recordings in a folder, or one that stands in for them where they are absent.
std::vector<std::string> recordings_in(const std::string& folder) {
  std::set<std::string> names;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(recorded(folder), absent)) {
    if (entry.path().extension() == ".json") names.insert(entry.path().stem());
  }
  if (names.empty()) names.insert("absent");
  return {names.begin(), names.end()};
}

std::string name_of_recording(const ::testing::TestParamInfo<std::string>& info) {
  return info.param;
}

/// What a pass shows its inspector, by layer.
struct Watched {
  std::map<std::string, std::vector<at::Tensor>, std::less<>> outputs;

  Step step(bool training, bool recompute) {
    return {.training = training,
            .recompute = recompute,
            .inspector = [this](std::string_view layer, const at::Tensor& output) {
              outputs[std::string(layer)].push_back(output);
            }};
  }

  /// `theirs` is [clips, frames, width]. We have either all its frames, or just those of `lengths`.
  void expect(const std::string& layer, const at::Tensor& theirs,
              const std::vector<int64_t>& lengths) const {
    at::Tensor ours = at::cat(outputs.at(layer));
    if (ours.dim() == 4) ours = ours.mean(at::IntArrayRef{2, 3});
    const bool padded = ours.size(0) == theirs.size(0) * theirs.size(1);
    EXPECT_LT(testing::largest_difference(
                  ours, padded ? theirs.flatten(0, 1) : ops::without_padding({theirs, lengths})),
              kOutputTolerance)
        << layer;
  }

  void expect_encoder(const NamedTensors& theirs, const std::vector<int64_t>& lengths) const {
    for (const auto& [layer, name] : {std::pair{"resnet.frontend3D", "stem_mean"},
                                      {"resnet", "resnet_output"},
                                      {"feature_extractor_video", "video_features"},
                                      {"feature_extractor_audio", "audio_features"}}) {
      // A stream that is dropped or not read is not projected here.
      if (theirs.contains(name) && outputs.contains(layer))
        expect(layer, theirs.at(name).transpose(1, 2), lengths);
    }
    expect("post_extract_proj", theirs.at("fused"), lengths);
    expect("encoder", theirs.at("encoder_output"), lengths);
  }
};

/// Makes an update's forward and backward pass, and compares its sums, gradients and buffers.
void expect_update(Parameters& parameters, const Criterion& criterion, const Pass& pass,
                   const nlohmann::ordered_json& facts, const NamedTensors& theirs) {
  Tally tally(criterion.statistics(), at::kCPU);
  parameters.begin_update(0);
  at::Tensor loss;
  parameters.buffers().record([&] { loss = criterion.loss(pass, tally).sum; });
  loss.backward();
  parameters.buffers().finish_update([](const at::Tensor&) {});
  const report::Totals totals = tally.read(tally.sums());
  for (const auto& [key, value] : facts["criterion"].items()) {
    if (std::ranges::count(criterion.statistics(), key) == 0) continue;
    EXPECT_NEAR(totals[key], value.get<double>(), 1e-5 * value.get<double>()) << key;
  }
  for (const auto& [key, expected] : theirs) {
    const Parameters::Entry* entry = parameters.find(key.substr(key.find('.') + 1));
    if (key.starts_with("after.")) {
      EXPECT_LT(testing::largest_difference(parameters.value(*entry), expected), 3e-5) << key;
    } else if (key.starts_with("grad.") && !key.ends_with("k_proj.bias")) {
      const at::Tensor ours = entry->of(parameters.gradients());
      EXPECT_LE(ours.sub(expected).norm().item<double>(), 2e-4 * expected.norm().item<double>())
          << key;
    }
  }
}

std::string modalities_of(const nlohmann::ordered_json& facts) {
  return "task.modalities=" + facts["modalities"].dump();
}

using FineTunedBatch = NeedsRecordings<::testing::TestWithParam<std::string>>;

at::Tensor logits_of(const Model& model, const Pass& pass) {
  if (const auto* classifier = dynamic_cast<const FrameClassifier*>(&model))
    return classifier->classify_frames(pass, classifier->heads()).front().values;
  const TokenPrediction prediction =
      dynamic_cast<const TokenPredictor&>(model).predict_tokens(pass);
  return prediction.states.mm(prediction.weight.t());
}

TEST_P(FineTunedBatch, IsTheOriginalsWithAndWithoutRecomputing) {
  const auto facts = recorded_facts("finetune/" + GetParam());
  const NamedTensors theirs = recorded_tensors("finetune/" + GetParam());
  const bool training = facts["mode"] == "train", is_ctc = facts["checkpoint"] == "ctc.pt";
  const auto ids = facts["ids"].get<std::vector<int64_t>>();
  for (const bool recompute : {false, true}) {
    const RecordedRun run(is_ctc ? "ctc" : "seq2seq",
                          {modalities_of(facts), "model.replace_unstored_options=true"});
    const auto clips = run.load(facts["split"]);
    const Batch batch = clips->collate(ids, RandomKey(0), at::kCPU);
    const Padded& targets = batch.stream(kTarget);
    EXPECT_EQ(to_vector(targets.values), to_vector(theirs.at("target")));
    const std::vector<int64_t>& frames = clip_frames(batch).lengths;
    const at::Tensor expected =
        is_ctc ? ops::without_padding({theirs.at("logits").transpose(0, 1), frames})
               : ops::without_padding({theirs.at("logits"), targets.lengths});
    EXPECT_LT(testing::largest_difference(
                  logits_of(*run.model, Pass::over(batch, {.training = training})), expected),
              kOutputTolerance);
    for (size_t row = 0; row < ids.size(); ++row) {
      const Batch alone = clips->collate({&ids[row], 1}, RandomKey(0), at::kCPU);
      EXPECT_LT(testing::largest_difference(
                    logits_of(*run.model, Pass::over(alone, {.training = training})),
                    theirs.at(fmt::format("alone.{}.logits", row))),
                kOutputTolerance);
    }
    Watched watched;
    expect_update(run.model->parameters(), *run.recipe.criterion(*run.model, *run.task),
                  Pass::over(batch, watched.step(training, recompute)), facts, theirs);
    watched.expect_encoder(theirs, frames);
  }
}

INSTANTIATE_TEST_SUITE_P(Recorded, FineTunedBatch, ::testing::ValuesIn(recordings_in("finetune")),
                         name_of_recording);

/// A pre-training model whose random choices are given.
class WithChoices : public Model, public UnitPredictor {
 public:
  WithChoices(const UnitModel& model, Choices choices)
      : Model({}), model_(model), choices_(std::move(choices)) {}

  Coverage coverage() const override { return model_.coverage(); }
  std::vector<UnitPrediction> predict_units(const Pass& pass) const override {
    return model_.predict_units(pass, {choices_});
  }
  ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const override {
    return model_.activation_bytes(batch, kernels);
  }
  void describe(config::Value& config) const override { model_.describe(config); }

 private:
  const UnitModel& model_;
  Choices choices_;
};

Choices recorded_choices(const NamedTensors& theirs, const nlohmann::ordered_json& options) {
  const auto frames = [&](const char* name) {
    Choices::Frames rows;
    if (!theirs.contains(name)) return rows;
    for (const at::Tensor& row : theirs.at(name).unbind()) rows.push_back(to_vector(row.nonzero()));
    return rows;
  };
  Choices choices{.audio = frames("mask_audio"),
                  .video = frames("mask_video"),
                  .features = {frames("mask_feature")}};
  if (!choices.video.empty()) {
    const at::Tensor& mask = theirs.at("mask_video");
    const at::Tensor sources =
        mask.size(0) == 1
            ? mask.to(at::kLong).fill_(1).cumsum(1).sub(1).masked_fill(mask, Choices::kZeros)
            : theirs.at("video_source_row").mul(mask.size(1)).add(theirs.at("video_source_frame"));
    choices.video_sources = to_vector(sources);
  }
  if (options.value("modality_dropout", 0.0) == 1)
    choices.dropped =
        options["audio_dropout"] == 1 ? Choices::Stream::kAudio : Choices::Stream::kVideo;
  return choices;
}

/// The recorded batch, cropped where the original cropped it.
Batch recorded_batch(const RecordedRun& run, const nlohmann::ordered_json& facts, int64_t columns) {
  const data::ClipFormat& format = dynamic_cast<const ClipModel&>(*run.model).clip_format();
  const auto options = tasks::ClipOptions::declare(config::Reader(run.recipe.config));
  const auto manifest =
      data::Manifest::read(options.data / (facts["split"].get<std::string>() + ".tsv"));
  const data::Transcripts labels(
      std::filesystem::path(manifest.file()).replace_extension(options.labels[0]), manifest,
      run.task->dictionary(unit_stream(0)));
  const auto ids = facts["ids"].get<std::vector<int64_t>>(),
             starts = facts["crop_starts"].get<std::vector<int64_t>>();
  std::vector<data::Clip> clips;
  std::vector<std::vector<int32_t>> units;
  for (size_t row = 0; row < ids.size(); ++row) {
    const data::Clip clip = data::read_clip(data::ClipFiles::in(manifest, ids[row]), format);
    clips.push_back(clip.cut(starts[row], std::min(columns, clip.frames)));
    units.push_back(labels[ids[row]]);
  }
  tasks::crop_frame_labels(units, starts, columns, options.label_rate / format.frame_rate,
                           options.pad);
  Batch batch = tasks::pad_clips(ids, clips, format, at::kCPU);
  batch.streams.emplace(unit_stream(0), tasks::pad_labels(units, at::kCPU));
  return batch;
}

using PreTrainingBatch = NeedsRecordings<::testing::TestWithParam<std::string>>;

TEST_P(PreTrainingBatch, IsTheOriginals) {
  const auto facts = recorded_facts("pretrain/" + GetParam());
  const NamedTensors theirs = recorded_tensors("pretrain/" + GetParam());
  std::vector<std::string> overrides;
  for (const std::string group : {"model", "criterion", "task"}) {
    for (const auto& [key, value] : facts[group + "_options"].items())
      overrides.push_back(fmt::format("{}.{}={}", group, key, value.dump()));
  }
  const RecordedRun run("pretrained", overrides);
  Parameters& parameters = run.model->parameters();
  if (theirs.contains("mask_emb"))
    parameters.assign(*parameters.find("mask_emb"), theirs.at("mask_emb"));
  const Batch batch = recorded_batch(run, facts, theirs.at("padding_mask").size(1));
  EXPECT_EQ(to_vector(batch.stream(unit_stream(0)).values), to_vector(theirs.at("target")));
  EXPECT_LT(testing::largest_difference(batch.stream(kAudioRows).values,
                                        theirs.at("audio").transpose(1, 2)),
            2e-5);

  const auto& model = dynamic_cast<const UnitModel&>(*run.model);
  const std::vector<int64_t> kept = model.labelled_frames(batch).rows;
  EXPECT_EQ(kept, to_vector(theirs.at("output_padding_mask").logical_not().sum(1)));
  const WithChoices chosen(model, recorded_choices(theirs, facts["model_options"]));
  const UnitPrediction prediction =
      chosen.predict_units(Pass::over(batch, {.training = true})).front();
  EXPECT_LT(testing::largest_difference(prediction.masked[0].logits, theirs.at("logits_masked")),
            kOutputTolerance);
  EXPECT_LT(
      testing::largest_difference(prediction.unmasked[0].logits, theirs.at("logits_unmasked")),
      kOutputTolerance);
  Watched watched;
  expect_update(parameters, *run.recipe.criterion(chosen, *run.task),
                Pass::over(batch, watched.step(true, false)), facts, theirs);
  watched.expect_encoder(theirs, kept);
}

INSTANTIATE_TEST_SUITE_P(Recorded, PreTrainingBatch, ::testing::ValuesIn(recordings_in("pretrain")),
                         name_of_recording);

using Search = NeedsRecordings<::testing::TestWithParam<std::string>>;

TEST_P(Search, FindsTheOriginalsHypotheses) {
  const auto facts = recorded_facts("decode/" + GetParam());
  const auto arguments = facts["arguments"].get<std::vector<std::string>>();
  const config::Value asked =
      config::compose_jobs({recorded("decode"), "decode", {arguments.begin() + 4, arguments.end()}},
                           false)
          .jobs.front()
          .config;
  std::vector<std::string> overrides;
  for (const auto& [key, value] : *asked.find("override")->get<config::Value::Map>()) {
    overrides.push_back(fmt::format(
        "task.{}={}", key,
        key == "noise_wav" ? recorded("corpus/" + to_text(value)).string() : to_json(value)));
  }
  const RecordedRun run("seq2seq", overrides);
  const auto clips = run.load("valid");
  decode::BeamOptions options = decode::BeamOptions::read(*asked.find("generation"));
  options.beam = std::min(options.beam, run.task->dictionary(kTarget).size() - 1);
  for (const auto& rows : facts["batches"]) {
    std::vector<int64_t> ids;
    for (const auto& row : rows) ids.push_back(row["id"]);
    const auto found =
        search::beam_search({&dynamic_cast<const SequenceGenerator&>(*run.model)},
                            Pass::over(clips->collate(ids, RandomKey(0), at::kCPU)), options);
    for (size_t i = 0; i < ids.size(); ++i) {
      ASSERT_EQ(found[i].size(), rows[i]["finished"].get<size_t>());
      EXPECT_THAT(found[i][0].token_scores,
                  ::testing::Pointwise(::testing::FloatNear(2e-4),
                                       rows[i]["best_token_scores"].get<std::vector<float>>()));
      for (size_t rank = 0; rank < rows[i]["tokens"].size(); ++rank) {
        EXPECT_EQ(found[i][rank].tokens, rows[i]["tokens"][rank].get<std::vector<int64_t>>());
        EXPECT_NEAR(found[i][rank].score, rows[i]["scores"][rank].get<double>(), 2e-4);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Recorded, Search, ::testing::ValuesIn(recordings_in("decode")),
                         name_of_recording);

}  // namespace
}  // namespace fairtrain::av_hubert
