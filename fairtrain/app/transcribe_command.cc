#include <algorithm>
#include <cstdio>
#include <utility>

#include <fmt/ranges.h>

#include "fairtrain/app/commands.h"
#include "fairtrain/app/plugins.h"
#include "fairtrain/app/recordings.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/inference/transcriber.h"
#include "fairtrain/report/progress_bar.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;

constexpr auto kFormats = std::to_array<std::string_view>({"text", "json", "srt", "vtt"});

std::string render(const std::string& format, const fs::path& file,
                   const decode::Transcript& transcript) {
  if (format == "json") return decode::to_json(file, transcript);
  if (format == "srt") return decode::to_srt(transcript);
  if (format == "vtt") return decode::to_vtt(transcript);
  return printable(transcript.text()) + '\n';
}

/// Prints the line PATH<TAB>TEXT as it grows, or with `json` a line for each word.
void transcribe_live(const inference::Transcriber& transcriber, bool json) {
  const auto print = [](std::string_view text) {
    fmt::print("{}", text);
    std::fflush(stdout);
  };
  if (json)
    return transcriber.listen(
        {.take_word = [&](const decode::TimedWord& word) { print(decode::to_json(word)); }});
  bool begun = false;
  const auto take = [&](std::string_view text) {
    if (std::exchange(begun, true)) return print(printable(text));
    const std::string line =
        decode::to_tab_separated("stdin", {.words = {{.text = std::string(text)}}});
    print(std::string_view(line).substr(0, line.size() - 1));
  };
  transcriber.listen({.take_text = take});
  take("");
  print("\n");
}

}  // namespace

int transcribe_command(const std::vector<std::string>& argv, const Catalog& catalog) {
  inference::TranscriberFlags flags;
  std::vector<std::string> paths;
  std::string format = "text", out;
  bool overwrite = false;
  CommandLine line("fairtrain-transcribe", "Prints PATH<TAB>TEXT for each audio file.",
                   "fairtrain-transcribe checkpoints/checkpoint_best.pt talk.mp3 interviews/ "
                   "--format srt --out subtitles");
  flags.declare(line);
  line.option("audio", paths,
              "Audio files of any rate and length, or folders of them. For AV-HuBERT, videos of a "
              "mouth. A causal Zipformer also takes -, a WAV on standard input.",
              CommandLine::Need::kRequired);
  line.option("--format", format, "text (the default), or with times: json, srt or vtt.");
  line.option("--out", out, "A folder that gets a file for each recording, in that format.");
  line.flag("--overwrite", overwrite, "Replace files that exist there.");
  std::string user_dir;
  declare_user_dir(line, user_dir);
  if (!line.parse(argv)) return 0;
  log::set_console(log::Console::kStderr);

  if (std::ranges::count(kFormats, format) == 0) {
    throw UserError({fmt::format("unknown format '{}'", format), "--format",
                     fmt::format("use one of: {}", fmt::join(kFormats, ", "))});
  }
  if (std::ranges::count(paths, "-") > 0) {
    if (paths.size() > 1 || !out.empty() || (format != "text" && format != "json")) {
      throw UserError({"a stream is transcribed by itself, to standard output, as text or json",
                       "-", "leave out the other files, --out or --format"});
    }
    transcribe_live(*inference::Transcriber::open(flags, with_plugins(catalog, user_dir)),
                    format == "json");
    return 0;
  }
  const std::vector<Recording> recordings = find_recordings(paths);
  if (out.empty() && recordings.size() > 1 && (format == "srt" || format == "vtt")) {
    throw UserError({fmt::format("{} recordings cannot share one subtitle file", recordings.size()),
                     "--format " + format, "add --out DIR, which gets a file for each"});
  }
  const std::vector<fs::path> outputs =
      out.empty() ? std::vector<fs::path>()
                  : plan_outputs(recordings, out, format == "text" ? "txt" : format, overwrite);

  const auto transcriber = inference::Transcriber::open(flags, with_plugins(catalog, user_dir));
  // One bad file does not cost the others their transcripts.
  std::vector<Problem> problems;
  report::ProgressBar bar;
  const auto take = [&](int64_t i, const decode::Transcript& transcript) {
    const fs::path& file = recordings[i].file;
    const std::string content = render(format, file, transcript);
    if (!out.empty()) write_file(outputs[i], content);
    log::set_status_line("");
    if (out.empty() && format != "text") {
      fmt::print("{}", content);
    } else {
      fmt::print("{}", decode::to_tab_separated(file, transcript));
    }
    std::fflush(stdout);
  };
  transcriber->run({
      .count = std::ssize(recordings),
      .files = [&](int64_t i) { return transcriber->files_of(recordings[i].file); },
      .take = take,
      .fail = [&](const UserError& error) { problems.push_back(error.problems().front()); },
      .show_progress = [&](double done) { bar.show("transcribing", done); },
  });
  if (!problems.empty()) throw UserError::all(std::move(problems));
  return 0;
}

}  // namespace fairtrain::app
