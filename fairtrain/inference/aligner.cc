#include "fairtrain/inference/aligner.h"

#include <limits>

#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/inference/device.h"
#include "fairtrain/inference/windows.h"

namespace fairtrain::inference {
namespace {

void report_unknown_characters(const decode::SpelledText& spelled, const std::string& file) {
  if (spelled.unknown().empty()) return;
  std::vector<std::string> listed;
  for (const auto& [character, count] : spelled.unknown()) {
    if (listed.size() < 20) listed.push_back(fmt::format("{} ({})", character, count));
  }
  const std::string lacked = fmt::format("{}", fmt::join(listed, ", "));
  if (spelled.is_mostly_unknown()) {
    throw UserError({"the model cannot spell most of the text; it lacks " + lacked, file,
                     "use a model for this language and script"});
  }
  log::notice("the model lacks these characters, so words with them score less: {}", lacked);
}

}  // namespace

void AlignerFlags::declare(CommandLine& line) {
  line.option("model", model, kModelHelp, CommandLine::Need::kRequired);
  line.flag("--exact", exact, "The text lacks nothing that is said: plain CTC alignment.");
  rules.declare(line);
  line.flag("--cpu", cpu, kCpuHelp);
}

void TextToAlign::add_line(std::string_view line, int64_t number) {
  const std::string where = fmt::format("{}:{}", name_, number);
  if (!text::is_utf8(line)) {
    throw UserError(
        {"the text is not in UTF-8", where, "save it as UTF-8, or convert it with iconv"});
  }
  if (line.find(" --> ") != line.npos) {
    throw UserError({"this is a subtitle file, not plain text", where,
                     "fairtrain-prepare cuts a recording at its subtitles' own times"});
  }
  const std::string normalized = text::normalize(line, rules_).words;
  for (const std::string_view word : text::split_words(normalized)) words_.emplace_back(word);
}

void TextToAlign::require_words() const {
  if (words_.empty())
    throw UserError({"the text has no words", name_, "write what is said in the recording"});
}

decode::Transcript Alignment::transcript() const {
  decode::Transcript timed{.seconds = seconds};
  // A model that pads its frames may have a last one that ends after the recording.
  const auto time = [&](int64_t frame) { return std::min(frame * frame_seconds, seconds); };
  for (const decode::AlignedWord& word : words)
    timed.words.push_back({word.text, time(word.begin), time(word.end), word.score});
  return timed;
}

Aligner::Aligner(const AlignerFlags& flags, const Catalog& catalog)
    : recognizer_(load_for_inference(catalog, flags.model, flags.cpu), flags.model,
                  Recognizer::Heads::kFirst),
      exact_(flags.exact) {}

Alignment Aligner::align(const std::filesystem::path& audio, const TextToAlign& text,
                         const std::function<void(double)>& show_progress) const {
  const decode::Pieces pieces(recognizer_.dictionaries().front(), recognizer_.post_process());
  const decode::SpelledText spelled(text.words(), pieces);
  report_unknown_characters(spelled, text.name());

  const AudioInput& input = recognizer_.audio_input();
  decode::SparseEmissions emissions;
  const int64_t samples = run_in_windows(recognizer_, audio, kWindowSeconds * input.sample_rate,
                                         [&](const decode::Emissions& some, double done) {
                                           emissions.append(some);
                                           show_progress(done);
                                         });

  decode::TrellisOptions search;
  if (exact_) search.other_speech_cost = std::numeric_limits<float>::infinity();
  const double rate = input.sample_rate;
  return {spelled.align(emissions, search), input.hop / rate, samples / rate};
}

}  // namespace fairtrain::inference
