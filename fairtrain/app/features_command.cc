#include <cmath>
#include <fstream>

#include <c10/core/GradMode.h>

#include "fairtrain/app/commands.h"
#include "fairtrain/app/plugins.h"
#include "fairtrain/app/recordings.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/inference/device.h"
#include "fairtrain/inference/recording_pieces.h"
#include "fairtrain/inference/windows.h"
#include "fairtrain/report/progress_bar.h"
#include "fairtrain/tasks/audio/waveforms.h"
#include "fairtrain/units/frame_features.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;

/// The start of a .npy file of float32. It has the same length for any shape.
std::string npy_header(int64_t rows, int64_t columns) {
  constexpr size_t kTextBytes = 118;
  const std::string description =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows, columns);
  return fmt::format("\x93NUMPY\x01{0}{1}{0}{2:<{3}}\n", '\0', static_cast<char>(kTextBytes),
                     description, kTextBytes - 1);
}

/// Holds one window at a time. Returns the number of frames.
int64_t write_features(const units::FrameFeatures& features, const fs::path& recording,
                       double window_seconds, at::Device device, const fs::path& file) {
  std::ofstream out(file, std::ios::binary);
  out << npy_header(0, features.width);
  int64_t frames = 0;
  const auto append = [&](const at::Tensor& rows) {
    const at::Tensor host = rows.cpu().contiguous();
    if (!host.isfinite().all().item<bool>()) throw inference::output_not_finite(recording);
    out.write(static_cast<const char*>(host.const_data_ptr()),
              static_cast<std::streamsize>(host.nbytes()));
    frames += host.size(0);
  };
  if (features.clips) {
    inference::cut_clip(
        data::ClipFiles::around(recording), *features.clips, window_seconds,
        [&](const inference::Piece& piece) { append(features.compute(piece.input.to(device))); });
  } else {
    const int64_t samples =
        std::llround(window_seconds * static_cast<double>(features.input.sample_rate));
    inference::for_each_window(
        features.input, recording, samples, [&](const inference::Window& window) {
          const Batch batch{
              {0}, {{std::string(kAudio), tasks::pad_waveforms({&window.samples, 1}, device)}}};
          append(features.compute(batch.to(device)).narrow(0, window.first_kept, window.kept));
        });
  }
  out.seekp(0) << npy_header(frames, features.width);
  out.close();
  if (!out)
    throw RunError({"cannot write the features", file.string(), "check that the disk has room"});
  return frames;
}

}  // namespace

int features_command(const std::vector<std::string>& argv, const Catalog& catalog) {
  constexpr auto kRequired = CommandLine::Need::kRequired;
  std::string model, layer, out, user_dir;
  std::vector<std::string> paths;
  double window_seconds = 40;
  bool overwrite = false, cpu = false, half = false;
  CommandLine line(
      "fairtrain-features",
      "Writes a layer's output, or the logits, as a float32 NAME.npy for each audio file: [frames, "
      "width].",
      "fairtrain-features hf://facebook/wav2vec2-base-960h recordings/ --layer 6 --out features");
  line.option("model", model,
              "A fairtrain or fairseq checkpoint, a Hugging Face folder, or hf://ORG/NAME.",
              kRequired);
  line.option(
      "audio", paths,
      "Audio files of any rate and length, or folders of them. For AV-HuBERT, videos of a mouth.",
      kRequired);
  line.option("--layer", layer, "A layer, counted from 1; 0 for the first one's input; or logits.",
              kRequired);
  line.option("--out", out, "The folder for the files.", kRequired);
  line.flag("--overwrite", overwrite, "Replace files that exist there.");
  line.option("--window-seconds", window_seconds,
              "Longer audio goes through in overlapping windows of this length; default 40.");
  line.flag("--cpu", cpu, "Use the CPU even if there is a GPU.");
  line.flag("--half", half, inference::kHalfHelp);
  declare_user_dir(line, user_dir);
  if (!line.parse(argv)) return 0;
  log::set_console(log::Console::kStderr);

  const double depth = parse_finite(layer).value_or(-1);
  if (layer != "logits" && (depth < 0 || depth > 1e6 || depth != std::floor(depth)))
    throw UserError(
        {.what = fmt::format("--layer is {}", layer), .fix = "give a layer's number, or logits"});
  if (!(window_seconds >= 1 && window_seconds <= 86400))
    throw UserError({.what = fmt::format("--window-seconds is {}", window_seconds),
                     .fix = "give a number from 1 to 86400"});
  const std::vector<Recording> recordings = find_recordings(paths);
  const std::vector<fs::path> outputs = plan_outputs(recordings, out, "npy", overwrite);

  configure_libtorch();
  const Runtime runtime = inference::choose_runtime(cpu, half);
  const Catalog all = with_plugins(catalog, user_dir);
  const units::FrameFeatures features =
      layer == "logits" ? units::FrameFeatures::logits_of(all.find_model(model), runtime)
                        : units::FrameFeatures::layer_of(all.find_model(model),
                                                         static_cast<int64_t>(depth), runtime);

  // One bad file does not cost the others their features.
  std::vector<Problem> problems;
  const c10::NoGradGuard no_gradients;
  report::ProgressBar bar;
  for (size_t i = 0; i < recordings.size(); ++i) {
    bar.show(features.name, static_cast<double>(i) / static_cast<double>(recordings.size()));
    try {
      write_atomically(outputs[i], [&](const fs::path& partial) {
        if (write_features(features, recordings[i].file, window_seconds, runtime.device, partial) ==
            0)
          log::notice("{} is too short for a frame", recordings[i].file.string());
      });
    } catch (const UserError& error) {
      problems.push_back(error.problems().front());
    }
  }
  log::info("wrote {} files to {}, with {:g} frames a second", recordings.size() - problems.size(),
            out, features.frames_per_second);
  if (!problems.empty()) throw UserError::all(std::move(problems));
  return 0;
}

}  // namespace fairtrain::app
