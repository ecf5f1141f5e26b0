
#include <fstream>

#include "fairtrain/app/commands.h"
#include "fairtrain/app/plugins.h"
#include "fairtrain/app/recording_features.h"
#include "fairtrain/app/recordings.h"
#include "fairtrain/base/counted.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/report/progress_bar.h"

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
int64_t write_features(const RecordingFeatures& features, const fs::path& recording,
                       const fs::path& file) {
  std::ofstream out(file, std::ios::binary);
  out << npy_header(0, features.frames().width);
  int64_t frames = 0;
  features.for_each_stretch(recording, [&](const at::Tensor& rows) {
    out.write(static_cast<const char*>(rows.const_data_ptr()),
              static_cast<std::streamsize>(rows.nbytes()));
    frames += rows.size(0);
  });
  out.seekp(0) << npy_header(frames, features.frames().width);
  out.close();
  if (!out)
    throw RunError({"cannot write the features", file.string(), "check that the disk has room"});
  return frames;
}

}  // namespace

int features_command(const std::vector<std::string>& argv, const Catalog& catalog) {
  constexpr auto kRequired = CommandLine::Need::kRequired;
  FeatureFlags flags;
  std::string out, user_dir;
  std::vector<std::string> paths;
  bool overwrite = false;
  CommandLine line(
      "fairtrain-features",
      "Writes a layer's output, or the logits, as a float32 NAME.npy for each audio file: [frames, "
      "width].",
      "fairtrain-features hf://facebook/wav2vec2-base-960h recordings/ --layer 6 --out features");
  flags.declare(line);
  line.option(
      "audio", paths,
      "Audio files of any rate and length, or folders of them. For AV-HuBERT, videos of a mouth.",
      kRequired);
  line.option("--out", out, "The folder for the files.", kRequired);
  line.flag("--overwrite", overwrite, "Replace files that exist there.");
  declare_user_dir(line, user_dir);
  if (!line.parse(argv)) return 0;
  log::set_console(log::Console::kStderr);

  flags.validate();
  const std::vector<Recording> recordings = find_recordings(paths);
  const std::vector<fs::path> outputs = plan_outputs(recordings, out, "npy", overwrite);

  const RecordingFeatures features(flags, with_plugins(catalog, user_dir));

  // One bad file does not cost the others their features.
  std::vector<Problem> problems;

  report::ProgressBar bar;
  for (size_t i = 0; i < recordings.size(); ++i) {
    bar.show(features.frames().name,
             static_cast<double>(i) / static_cast<double>(recordings.size()));
    try {
      write_atomically(outputs[i], [&](const fs::path& partial) {
        if (write_features(features, recordings[i].file, partial) == 0)
          log::notice("{} is too short for a frame", recordings[i].file.string());
      });
    } catch (const UserError& error) {
      problems.push_back(error.problems().front());
    }
  }
  log::info("wrote {} to {}, with {:g} frames a second",
            counted(std::ssize(recordings) - std::ssize(problems), "file"), out,
            features.frames().frames_per_second);
  if (!problems.empty()) throw UserError::all(std::move(problems));
  return 0;
}

}  // namespace fairtrain::app
