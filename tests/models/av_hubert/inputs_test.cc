// Pictures, sound, labels and batches, against the original's.

#include <ATen/ops/from_blob.h>
#include <zlib.h>

#include "fairtrain/data/clips/clip.h"
#include "fairtrain/data/clips/noise.h"
#include "fairtrain/data/transcripts.h"
#include "fairtrain/text/words.h"
#include "tests/models/av_hubert/recorded.h"

namespace fairtrain::av_hubert {
namespace {

using testing::largest_difference;
using RecordedInputs = NeedsRecordings<>;

template <class T>
at::Tensor as_floats(std::vector<T> values, at::IntArrayRef shape) {
  return at::from_blob(values.data(), {std::ssize(values)}, c10::CppTypeToScalarType<T>::value)
      .view(shape)
      .to(at::kFloat, false, /*copy=*/true);
}

at::Tensor grey_frames(const std::filesystem::path& file) {
  return as_floats(audio::load_video(file).pixels, {-1, 96, 96});
}

std::vector<float> sound_in(const std::filesystem::path& file) {
  return data::to_integer_scale(audio::load(file, 16000));
}

TEST_F(RecordedInputs, ColourlessVideoHasTheSameBytes) {
  const auto facts = recorded_facts("features/facts");
  for (const auto& [name, sum] : facts["grey_crc32"].items()) {
    const audio::GreyVideo video = audio::load_video(recorded("corpus/video/" + name));
    EXPECT_EQ(audio::probe_video(recorded("corpus/video/" + name)).frames, video.header.frames);
    if (name.starts_with("colour")) continue;
    EXPECT_EQ(crc32(0, video.pixels.data(), video.pixels.size()), sum.get<uint32_t>()) << name;
  }
}

TEST_F(RecordedInputs, ColourIsWithinTheFormulasLevels) {
  const NamedTensors theirs = recorded_tensors("features/clip");
  EXPECT_LE(largest_difference(grey_frames(recorded("corpus/video/colour_444.mp4")).narrow(0, 1, 2),
                               theirs.at("grey_444")),
            1);
  EXPECT_LE(largest_difference(grey_frames(recorded("corpus/video/colour_420.mp4")).narrow(0, 1, 1),
                               theirs.at("grey_420")),
            2);
}

TEST_F(RecordedInputs, CropsAreTheSame) {
  const NamedTensors theirs = recorded_tensors("features/clip");
  const auto draws = recorded_facts("features/facts")["augmented"];
  const uint8_t* pixels = theirs.at("grey_444").const_data_ptr<uint8_t>();
  const audio::GreyVideo frame{{1, 96, 96, 25}, {pixels, pixels + int64_t{96} * 96}};
  const auto cropped = [&](data::Framing framing) {
    return as_floats(framing.apply(frame, 88), {88, 88}).div(255).sub(0.421).div(0.165);
  };
  EXPECT_LT(largest_difference(cropped(data::Framing::centred(frame.header, 88)),
                               theirs.at("video_centre")),
            2e-5);
  EXPECT_LT(
      largest_difference(cropped({draws["top"], draws["left"], draws["flip"]}).slice(0, 0, 88, 4),
                         theirs.at("video_augmented")),
      2e-5);
}

TEST_F(RecordedInputs, AudioRowsAreTheSame) {
  const NamedTensors theirs = recorded_tensors("features/clip");
  const data::ClipFiles files{recorded("corpus/video/colour_444.mp4"),
                              recorded("corpus/audio/colour.wav")};
  EXPECT_LT(largest_difference(as_floats(audio::LogFilterBank::of(sound_in(files.audio)), {-1, 26}),
                               theirs.at("fbank")),
            2e-5);
  for (const bool video : {false, true}) {
    const data::Clip clip = data::read_clip(
        files, {.modalities = {.video = video}, .stacked_frames = 4, .normalize = true});
    EXPECT_LT(largest_difference(as_floats(clip.audio, {-1, 104}),
                                 theirs.at(video ? "audio_with_video" : "audio_alone")),
              2e-5);
  }
}

TEST_F(RecordedInputs, NoisySamplesAreTheSame) {
  const NamedTensors theirs = recorded_tensors("features/clip");
  const auto facts = recorded_facts("features/facts");
  for (const auto& setting : facts["noise"]) {
    std::vector<float> samples = sound_in(recorded("corpus/audio/colour.wav"));
    std::vector<std::vector<float>> noises;
    for (const std::string file : setting["files"])
      noises.push_back(sound_in(recorded("corpus/" + file)));
    data::mix_noises(samples, noises, setting["snr"]);
    const at::Tensor errors = as_floats(samples, {-1}).sub(theirs.at(setting["tensor"])).abs();
    EXPECT_LE(errors.max().item<double>(), 1);
    EXPECT_LE(errors.sum().item<double>(), 2);
  }
}

TEST_F(RecordedInputs, TranscriptsHaveTheSameTokens) {
  const auto dictionary = text::Dictionary::read(recorded("corpus/dict.wrd.txt"));
  const auto facts = recorded_facts("features/facts");
  for (const auto& label : facts["labels"]) {
    const testing::TempFolder folder;
    const auto manifest =
        data::Manifest::read(folder.write("one.tsv", ".\none\tone.mp4\tone.wav\t10\t6400\n"));
    const std::vector<int32_t> pieces = data::Transcripts(
        folder.write("one.wrd", label["text"].get<std::string>() + "\n"), manifest, dictionary,
        text::PieceModel::read(recorded("corpus/pieces.model")), text::LetterCase::kLower)[0];
    std::vector<int64_t> tokens(pieces.begin(), pieces.end());
    tokens.push_back(text::Dictionary::kEnd);
    EXPECT_EQ(tokens, label["tokens"].get<std::vector<int64_t>>());
    EXPECT_EQ(text::join_symbols(dictionary, tokens, "sentencepiece"),
              label["back"].get<std::string>());
  }
}

TEST_F(RecordedInputs, BatchesAreTheSame) {
  const RecordedRun run("seq2seq", {});
  const auto facts = recorded_facts("features/facts");
  for (const auto& theirs : facts["batches"]) {
    const auto clips = run.load(theirs["split"]);
    const data::BatchLimits limits{theirs["max_tokens"].get<int64_t>(), std::nullopt,
                                   theirs["required_batch_size_multiple"]};
    EXPECT_EQ(clips->plan_epoch({clips->ids(), limits, 1, 1, /*shuffled=*/false}),
              theirs["ids"].get<std::vector<data::Microbatch>>());
  }
}

TEST(RealVideo, HasOpenCvsFramesAndTheOriginalsRows) {
  const char* named = std::getenv("FAIRTRAIN_VIDEO");
  const std::filesystem::path folder =
      named != nullptr ? named : testing::source_path("../shared/video");
  if (!std::filesystem::is_directory(folder))
    GTEST_SKIP() << "there is no real video in " << folder;
  const checkpoint::Node content = checkpoint::read(folder / "expected.safetensors");
  for (const auto& [key, value] : content.as<checkpoint::Node::Dict>()) {
    const std::string name = key.substr(key.find('.') + 1);
    const auto files = data::ClipFiles::around(folder / "video" / (name + ".mp4"));
    if (key.starts_with("grey.")) {
      EXPECT_LE(largest_difference(grey_frames(files.video)[35], value.as<at::Tensor>()), 1)
          << name;
    } else {
      EXPECT_LT(
          largest_difference(
              as_floats(data::read_clip(files, {.stacked_frames = 4, .normalize = true}).audio,
                        {-1, 104}),
              value.as<at::Tensor>()),
          2e-5);
    }
  }
  const audio::GreyVideo whole = audio::load_video(folder / "original/bbaf2n.mpg");
  EXPECT_EQ(whole.pixels.size(), 75 * 360 * 288);
}

}  // namespace
}  // namespace fairtrain::av_hubert
