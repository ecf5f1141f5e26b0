#include <cmath>

#include "fairtrain/app/commands.h"
#include "fairtrain/app/plugins.h"
#include "fairtrain/audio/audio.h"
#include "fairtrain/base/child.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/flag_choice.h"
#include "fairtrain/base/log.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/decode/align/cutting.h"
#include "fairtrain/decode/subtitles.h"
#include "fairtrain/inference/aligner.h"
#include "fairtrain/report/progress_bar.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;

struct AlignFlags {
  enum class Format { kText, kJson, kSrt, kVtt };

  inference::AlignerFlags aligner;
  std::string audio, text, format, out, subset = "train";

  decode::CuttingOptions cutting;
  bool overwrite = false;

  void declare(CommandLine& line) {
    constexpr auto kRequired = CommandLine::Need::kRequired;
    aligner.declare(line);
    line.option("audio", audio, "A recording of any rate and length.", kRequired);
    line.option("text", text, "A file with what is said in it, as plain text.", kRequired);
    line.option("--format", format, "text (the default), json, srt or vtt.");
    line.option("--out", out, "Cut the recording into this data folder, and print its summary.");
    line.option("--subset", subset, "The subset to write there; default train.");
    line.flag("--overwrite", overwrite, "Replace that subset if it exists.");
    line.option("--max-seconds", cutting.max_seconds, "The longest piece; default 15.");
    line.option("--min-score", cutting.min_score,
                "Leave out a piece in which three words in a row score less; default 0.5.");
  }

  fs::path in_out(std::string_view ending) const {
    return fs::path(out) / (subset + '.').append(ending);
  }

  /// Throws UserError, before the long work.
  void validate() const {
    const auto require = [](bool holds, std::string what, std::string fix) {
      if (!holds) throw UserError({.what = std::move(what), .fix = std::move(fix)});
    };
    require(cutting.max_seconds >= 1, "--max-seconds is below 1", "give a number such as 15");
    require(cutting.min_score >= 0 && cutting.min_score <= 1, "--min-score is out of range",
            "give a number from 0 to 1");
    require(!subset.empty() && subset.find_first_of("/,") == std::string::npos,
            "--subset is a name, without a slash or a comma", "use one such as train");
    if (out.empty()) return;
    require(format.empty(), "--format does not go with --out", "leave out one of them");
    require(text::is_utf8(fs::absolute(audio).native()), "the recording's path is not in UTF-8",
            "rename it");
    require(overwrite || !(is_file(in_out("tsv")) || is_file(in_out("pieces.jsonl"))),
            fmt::format("{} already has the subset '{}'", out, subset),
            "choose another --subset or --out, or add --overwrite");
    make_folders(out);
  }
};

/// Lists the pieces that are fit for training, and has fairtrain-prepare cut them out.
int write_data_folder(const std::vector<decode::AlignedPiece>& pieces, const AlignFlags& flags) {
  using config::Value;
  const auto rounded = [](double seconds) { return std::round(seconds * 1e6) / 1e6; };
  std::string kept, left_out;
  int64_t bad = 0;
  for (const auto& [start, end, words, fault] : pieces) {
    if (!fault.empty()) {
      left_out += printable(fmt::format("{:.2f} s to {:.2f} s, {}: {}", start, end, fault, words));
      left_out += '\n';
      ++bad;
      continue;
    }
    kept += config::to_json(
        Value(Value::Map{{"audio_filepath", Value(fs::absolute(flags.audio).string())},
                         {"offset", Value(rounded(start))},
                         {"duration", Value(rounded(end - start))},
                         {"text", Value(words)}}));
    kept += '\n';
  }
  const fs::path report = flags.in_out("unaligned.txt"), table = flags.in_out("pieces.jsonl");
  write_file(report, left_out);
  if (kept.empty()) {
    throw UserError(
        {"no part of the recording aligns well with the text", report.string(),
         "see the reasons there. Spell numerals out; for a weak model, lower --min-score"});
  }
  log::info("{} of {} pieces align badly and are left out; {} lists them", bad, pieces.size(),
            report.string());
  write_file(table, kept);
  // The words are normalised already.
  std::vector<std::string> command = {installation_folder() / "bin/fairtrain-prepare",
                                      fs::absolute(table),
                                      "--out=" + flags.out,
                                      "--subset=" + flags.subset,
                                      "--case=keep",
                                      "--punctuation=keep",
                                      "--unicode=none"};
  if (flags.overwrite) command.emplace_back("--overwrite");
  return run_program(std::move(command));
}

std::string render_alignment(AlignFlags::Format format, const std::string& file,
                             const decode::Transcript& transcript) {
  using enum AlignFlags::Format;
  if (format == kJson) return decode::to_json(file, transcript);
  if (format == kText) return decode::to_word_table(transcript);
  return format == kSrt ? decode::to_srt(transcript) : decode::to_vtt(transcript);
}

}  // namespace

int align_command(const std::vector<std::string>& argv, const Catalog& catalog) {
  AlignFlags flags;
  CommandLine line(
      "fairtrain-align",
      "Prints START<TAB>END<TAB>WORD<TAB>SCORE for each word of a recording's text, or "
      "cuts the recording into a data folder.",
      "fairtrain-align checkpoints/checkpoint_best.pt story.mp3 story.txt --out data");
  flags.declare(line);
  std::string user_dir;
  declare_user_dir(line, user_dir);
  if (!line.parse(argv)) return 0;
  log::set_console(log::Console::kStderr);
  const auto format =
      flag_choice<AlignFlags::Format>("--format", flags.format, {"text", "json", "srt", "vtt"});
  inference::TextToAlign text(flags.text, flags.aligner.rules.rules());
  for_each_line(flags.text,
                [&](std::string_view one, int64_t number) { text.add_line(one, number); });
  text.require_words();
  audio::probe(flags.audio);
  flags.validate();

  const inference::Aligner aligner(flags.aligner, with_plugins(catalog, user_dir));
  report::ProgressBar bar;
  const inference::Alignment found =
      aligner.align(flags.audio, text, [&](double done) { bar.show("listening", done); });
  log::set_status_line("");
  if (!flags.out.empty()) {
    auto pieces = decode::cut_into_pieces(found.words, found.frame_seconds, flags.cutting);
    for (auto& piece : pieces) piece.end_seconds = std::min(piece.end_seconds, found.seconds);
    return write_data_folder(pieces, flags);
  }
  fmt::print("{}", render_alignment(format, flags.audio, found.transcript()));
  return 0;
}

}  // namespace fairtrain::app
