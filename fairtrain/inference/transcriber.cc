#include "fairtrain/inference/transcriber.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "fairtrain/base/strings.h"
#include "fairtrain/capabilities/clip_model.h"
#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/capabilities/sequence_generator.h"
#include "fairtrain/capabilities/transducer.h"
#include "fairtrain/inference/class_transcriber.h"
#include "fairtrain/inference/device.h"
#include "fairtrain/inference/piece_transcriber.h"
#include "fairtrain/inference/transducer_transcriber.h"
#include "fairtrain/inference/window_transcriber.h"

namespace fairtrain::inference {
namespace {

namespace fs = std::filesystem;

void require_range(std::string_view flag, double value, double lowest, double highest) {
  if (value >= lowest && value <= highest) return;
  throw UserError({.what = fmt::format("{} is {}", flag, value),
                   .fix = fmt::format("give a number from {} to {}", lowest, highest)});
}

}  // namespace

void TranscriberFlags::declare(CommandLine& line) {
  line.option("model", model, kModelHelp, CommandLine::Need::kRequired);
  line.option("--lm", language_model, "An n-gram model of words: ARPA, or a KenLM binary.");
  line.option("--lexicon", lexicon, "Allow only these words. A line is like: CAT C A T |");
  line.option("--beam", beam,
              fmt::format("The hypotheses to keep. {} with --lm or --lexicon; else decoding is "
                          "greedy.",
                          decode::Beam{}.hypotheses));
  const char* lists = takes_lists ? " A list such as 1,1.5,2 tries each." : "";
  line.option("--lm-weight", lm_weights,
              fmt::format("Multiplies the --lm's log10 probability. Default {}.{}",
                          decode::Weights().lm_weight, lists));
  line.option("--word-score", word_scores,
              fmt::format("With --lm, added for each word. Default {}.{}",
                          decode::Weights().word_score, lists));
  line.option("--decoder", decoder,
              "For a model with two output layers: joint (the default) sums their probabilities, "
              "max takes the larger, and first or second uses one alone. For a Zipformer, ctc uses "
              "its CTC head.");
  line.option("--add-weight", second_weight,
              fmt::format("The second layer's share in that. Default {}.", second_weight));
  line.option("--window-seconds", window_seconds,
              "Longer audio is transcribed in overlapping windows of this length; default 40. A "
              "model with a decoder, or for clips, takes pieces that do not overlap; default 24.");
  line.option(
      "--modalities", modalities,
      "For AV-HuBERT: video, audio or audio,video. By default those that it was trained on.");
  line.option("--tokens", tokens, "For a checkpoint of icefall's: its tokens.txt or bpe.model.");
  line.option("--chunk-size", chunk_size,
              "For a causal Zipformer: the frames of 20 ms that it takes at once, or -1 for all. "
              "By default the largest that it was trained with.");
  line.option("--left-context-frames", left_context_frames,
              "The same for the earlier frames that it sees.");
  line.option(
      "--num-heads", attention_heads,
      "For a file of icefall's with nothing but weights: the heads of each stack, such as 4,4,8.");
  line.option("--batch-seconds", batch_seconds,
              "Audio per batch. By default 30 on a CPU and 200 on a GPU.");
  line.flag("--cpu", cpu, kCpuHelp);
  line.flag("--half", half, kHalfHelp);
}

std::vector<decode::Weights> TranscriberFlags::weights() const {
  const auto numbers = [&](std::string_view flag, const std::string& given, double fallback,
                           double lowest) {
    if (given.empty()) return std::vector{fallback};
    std::vector<double> all;
    for (const std::string_view part : split_at(given, ',')) {
      const std::optional<double> number = parse_finite(trim(part));
      if (!number || (!takes_lists && !all.empty())) {
        throw UserError({.what = fmt::format("{} is {}", flag, given),
                         .fix = takes_lists ? "give a number, or several with commas between them"
                                            : "give one number; fairtrain-eval tries lists"});
      }
      require_range(flag, *number, lowest, 1000);
      all.push_back(*number);
    }
    return all;
  };
  std::vector<decode::Weights> pairs;
  for (const double weight : numbers("--lm-weight", lm_weights, decode::Weights().lm_weight, 0)) {
    for (const double score :
         numbers("--word-score", word_scores, decode::Weights().word_score, -1000))
      pairs.push_back({weight, score});
  }
  return pairs;
}

std::optional<decode::SearchOptions> TranscriberFlags::search() const {
  require_range("--window-seconds", window_seconds.value_or(1), 1, 86400);
  require_range("--batch-seconds", batch_seconds, 0, 86400);
  require_range("--add-weight", second_weight, 0, 1);
  const std::vector<decode::Weights> pairs = weights();
  if (language_model.empty() && pairs != std::vector<decode::Weights>(1)) {
    throw UserError({.what = "--lm-weight and --word-score need a language model",
                     .fix = "add --lm FILE, or leave them out"});
  }
  if (language_model.empty() && lexicon.empty() && !beam) return std::nullopt;
  decode::SearchOptions options{language_model, lexicon, pairs.front()};
  if (beam) options.beam.hypotheses = *beam;
  require_range("--beam", options.beam.hypotheses, 1, 100'000);
  return options;
}

Recognizer::Heads TranscriberFlags::heads() const {
  if (decoder == "joint" || decoder == "max") return Recognizer::Heads::kAll;
  if (decoder == "first" || decoder == "ctc") return Recognizer::Heads::kFirst;
  if (decoder == "second") return Recognizer::Heads::kSecond;
  throw UserError({.what = fmt::format("--decoder cannot be '{}'", decoder),
                   .fix = "use one of: joint, max, first, second, ctc"});
}

config::Value TranscriberFlags::model_options() const {
  config::Value options;
  if (chunk_size) options.set("chunk_size", config::Value(*chunk_size, "--chunk-size"));
  if (left_context_frames)
    options.set("left_context_frames",
                config::Value(*left_context_frames, "--left-context-frames"));
  if (!attention_heads.empty())
    options.set("num_heads", config::Value(attention_heads, "--num-heads"));
  return options;
}

void Transcriber::listen(const Listener& /*listener*/) const {
  throw UserError({"this model needs a whole recording, so it cannot transcribe a stream",
                   "standard input",
                   "name a file; or use a Zipformer that was trained with --causal 1"});
}

std::unique_ptr<Transcriber> Transcriber::open(const TranscriberFlags& flags,
                                               const Catalog& catalog,
                                               const fs::path& data_folder) {
  // These throw for a bad flag, before a model is read or downloaded for nothing.
  flags.search();
  flags.heads();
  LoadedModel loaded = load_for_inference(
      catalog, flags.model, flags.cpu,
      {.data_folder = data_folder, .tokens = flags.tokens, .options = flags.model_options()},
      flags.half);
  const Model* model = loaded.model.get();
  if (dynamic_cast<const Transducer*>(model) != nullptr)
    return make_transducer_transcriber(std::move(loaded), flags);
  if (!flags.tokens.empty() || !flags.model_options().is_null()) {
    throw UserError(
        {"--tokens, --chunk-size, --left-context-frames and --num-heads are for a Zipformer",
         flags.model, "leave them out"});
  }
  const bool reads_clips = dynamic_cast<const ClipModel*>(model) != nullptr;
  if (!reads_clips) require_capability<AudioModel>(*model, "transcribing");
  if (!reads_clips && !flags.modalities.empty())
    throw UserError({"this model reads only audio", flags.model, "leave out --modalities"});
  if (dynamic_cast<const SentenceClassifier*>(model) != nullptr)
    return make_class_transcriber(std::move(loaded), flags);
  if (reads_clips && flags.weights().size() > 1)
    throw UserError({"lists of weights are for models of audio", flags.model,
                     "give one --lm-weight and one --word-score"});
  if (reads_clips || dynamic_cast<const SequenceGenerator*>(model) != nullptr)
    return make_piece_transcriber(std::move(loaded), flags);
  return make_window_transcriber(std::move(loaded), flags);
}

}  // namespace fairtrain::inference
