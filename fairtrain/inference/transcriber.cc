#include "fairtrain/inference/transcriber.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "fairtrain/audio/audio.h"
#include "fairtrain/decode/ctc/long_decode.h"
#include "fairtrain/inference/device.h"
#include "fairtrain/inference/windows.h"
#include "fairtrain/ops/ctc.h"
#include "fairtrain/tasks/audio/waveforms.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::inference {
namespace {

namespace fs = std::filesystem;

void require_range(std::string_view flag, double value, double lowest, double highest) {
  if (value >= lowest && value <= highest) return;
  throw UserError({.what = fmt::format("{} is {}", flag, value),
                   .fix = fmt::format("give a number from {} to {}", lowest, highest)});
}

std::unique_ptr<decode::Decoder> make_decoder(const Recognizer& recognizer,
                                              const TranscriberFlags& flags,
                                              const std::optional<decode::SearchOptions>& search) {
  const std::vector<text::Dictionary>& alphabets = recognizer.dictionaries();
  decode::JointOptions joint;
  if (alphabets.size() == 1) {
    if (flags.decoder == "max" || flags.second_weight != joint.second_weight) {
      throw UserError({.what = "--decoder max and --add-weight need two output layers to join",
                       .fix = "leave them out"});
    }
    return std::make_unique<decode::Decoder>(alphabets[0], recognizer.post_process(), search);
  }
  if (!flags.language_model.empty() || !flags.lexicon.empty()) {
    throw UserError({.what = "the joint decoding of two output layers takes no --lm or --lexicon",
                     .fix = "add --decoder first or --decoder second, to search one of them"});
  }
  joint.second_weight = flags.second_weight;
  joint.take_larger = flags.decoder == "max";
  if (search) joint.beam = search->beam;
  return std::make_unique<decode::JointDecoder>(alphabets[0], alphabets[1],
                                                recognizer.post_process(), joint);
}

}  // namespace

void TranscriberFlags::declare(CommandLine& line) {
  line.option("model", model,
              "A fairtrain or fairseq checkpoint, a Hugging Face folder, or hf://ORG/NAME.",
              CommandLine::Need::kRequired);
  line.option("--lm", language_model, "An n-gram model of words: ARPA, or a KenLM binary.");
  line.option("--lexicon", lexicon, "Allow only these words. A line is like: CAT C A T |");
  line.option("--beam", beam,
              fmt::format("The hypotheses to keep. {} with --lm or --lexicon; else decoding is "
                          "greedy.",
                          decode::Beam{}.hypotheses));
  line.option(
      "--lm-weight", weights.lm_weight,
      fmt::format("Multiplies the --lm's log10 probability. Default {}.", weights.lm_weight));
  line.option("--word-score", weights.word_score,
              fmt::format("With --lm, added for each word. Default {}.", weights.word_score));
  line.option("--decoder", decoder,
              "For a model with two output layers: joint (the default) sums their probabilities, "
              "max takes the larger, and first or second uses one alone.");
  line.option("--add-weight", second_weight,
              fmt::format("The second layer's share in that. Default {}.", second_weight));
  line.option(
      "--window-seconds", window_seconds,
      fmt::format("Longer audio is transcribed in overlapping windows of this length. Default {}.",
                  window_seconds));
  line.option("--batch-seconds", batch_seconds,
              "Audio per batch. By default 30 on a CPU and 200 on a GPU.");
  line.flag("--cpu", cpu, "Use the CPU even if there is a GPU.");
}

std::optional<decode::SearchOptions> TranscriberFlags::search() const {
  require_range("--window-seconds", window_seconds, 1, 86400);
  require_range("--batch-seconds", batch_seconds, 0, 86400);
  require_range("--add-weight", second_weight, 0, 1);
  require_range("--lm-weight", weights.lm_weight, 0, 1000);
  require_range("--word-score", weights.word_score, -1000, 1000);
  if (language_model.empty() && weights != decode::Weights{}) {
    throw UserError({.what = "--lm-weight and --word-score need a language model",
                     .fix = "add --lm FILE, or leave them out"});
  }
  if (language_model.empty() && lexicon.empty() && !beam) return std::nullopt;
  decode::SearchOptions options{language_model, lexicon, weights};
  if (beam) options.beam.hypotheses = *beam;
  require_range("--beam", options.beam.hypotheses, 1, 100'000);
  return options;
}

Recognizer::Heads TranscriberFlags::heads() const {
  if (decoder == "joint" || decoder == "max") return Recognizer::Heads::kAll;
  if (decoder == "first") return Recognizer::Heads::kFirst;
  if (decoder == "second") return Recognizer::Heads::kSecond;
  throw UserError({.what = fmt::format("--decoder cannot be '{}'", decoder),
                   .fix = "use one of: joint, max, first, second"});
}

Transcriber::Transcriber(const TranscriberFlags& flags, const Catalog& catalog,
                         const fs::path& data_folder)
    : search_(flags.search()),
      recognizer_(catalog, flags.model, choose_device(flags.cpu), flags.heads(), data_folder),
      decoder_(make_decoder(recognizer_, flags, search_)),
      window_samples_(std::llround(flags.window_seconds * sample_rate())),
      batch_samples_(flags.batch_seconds > 0 ? std::llround(flags.batch_seconds * sample_rate())
                                             : recognizer_.batch_samples()) {}

void Transcriber::run(const Job& job) const {
  Waiting waiting;
  for (int64_t item = 0; item < job.count; ++item) {
    const auto show_progress = [&](double done) { job.show_progress((item + done) / job.count); };
    show_progress(0);
    const fs::path file = job.file(item);
    std::optional<decode::Transcript> long_one;
    try {
      if (audio::resampled_length(audio::probe(file), sample_rate()) > window_samples_) {
        long_one = transcribe_windows(file, show_progress);
      } else {
        audio::Sounding kept;
        waiting.waveforms.push_back(tasks::read_waveform(file, recognizer_.audio_input(), &kept));
        waiting.kept.push_back(std::move(kept));
        waiting.items.push_back(item);
        waiting.samples += std::ssize(waiting.waveforms.back());
      }
    } catch (const UserError& error) {
      job.fail(error);
    }
    if (long_one || waiting.samples >= batch_samples_) {
      transcribe_batch(std::exchange(waiting, {}), job);
    }
    if (long_one) job.take(item, *long_one);
  }
  transcribe_batch(std::move(waiting), job);
}

void Transcriber::transcribe_batch(Waiting waiting, const Job& job) const {
  const Packed scores = recognizer_.log_probabilities(waiting.waveforms);
  const std::vector<std::vector<decode::Word>> words = ops::ctc_decode(scores, *decoder_);
  int64_t first_frame = 0;
  for (size_t i = 0; i < words.size(); ++i) {
    if (has_nan(scores, first_frame, scores.lengths[i])) {
      job.fail(output_not_finite(job.file(waiting.items[i])));
    } else {
      job.take(waiting.items[i], with_times(words[i], waiting.kept[i]));
    }
    first_frame += scores.lengths[i];
  }
}

decode::Transcript Transcriber::transcribe_windows(
    const fs::path& file, const std::function<void(double)>& show_progress) const {
  decode::LongDecode decode(*decoder_, recognizer_.audio_input().frames(window_samples_));
  const int64_t samples =
      run_in_windows(recognizer_, file, window_samples_, [&](const auto& emissions, double done) {
        decode.append(emissions);
        show_progress(done);
      });
  return with_times(decode.finish(), {.samples = samples});
}

decode::Transcript Transcriber::with_times(const std::vector<decode::Word>& words,
                                           const audio::Sounding& kept) const {
  const double rate = sample_rate();
  const int64_t hop = recognizer_.audio_input().hop;
  decode::Transcript transcript{.seconds = kept.samples / rate};
  for (const decode::Word& word : words) {
    transcript.words.push_back({text::compose(word.text), kept.original(word.begin * hop) / rate,
                                (kept.original(word.end * hop - 1) + 1) / rate});
  }
  return transcript;
}

}  // namespace fairtrain::inference
