#include "fairtrain/app/transcriber.h"

#include <cmath>

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/stream.h"
#include "fairtrain/decode/long_decode.h"
#include "fairtrain/ops/ctc.h"
#include "fairtrain/tasks/waveforms.h"

namespace fairtrain::app {
namespace {

namespace fs = std::filesystem;

/// At either end of a window, this part of it only gives context to the rest.
constexpr int64_t kWindowsPerMargin = 8;

void require_range(std::string_view flag, double value, double lowest, double highest) {
  if (value >= lowest && value <= highest) return;
  throw UserError({.what = fmt::format("{} is {}", flag, value),
                   .fix = fmt::format("give a number from {} to {}", lowest, highest)});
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
  line.option(
      "--window-seconds", window_seconds,
      fmt::format("Longer audio is heard in overlapping windows of this length. Default {}.",
                  window_seconds));
  line.option("--batch-seconds", batch_seconds,
              "Audio per batch. By default 30 on a CPU and 200 on a GPU.");
  line.flag("--cpu", cpu, "Use the CPU even if there is a GPU.");
}

std::optional<decode::SearchOptions> TranscriberFlags::search() const {
  require_range("--window-seconds", window_seconds, 1, 86400);
  require_range("--batch-seconds", batch_seconds, 0, 86400);
  require_range("--lm-weight", weights.lm_weight, 0, 1000);
  require_range("--word-score", weights.word_score, -1000, 1000);
  if (language_model.empty() && weights != decode::Weights{}) {
    throw UserError({.what = "--lm-weight and --word-score need a language model",
                     .fix = "add --lm FILE, or leave them out"});
  }
  if (language_model.empty() && lexicon.empty() && beam == kUnsetBeam) return std::nullopt;
  decode::SearchOptions options{language_model, lexicon, weights};
  if (beam != kUnsetBeam) options.beam.hypotheses = beam;
  require_range("--beam", options.beam.hypotheses, 1, 100'000);
  return options;
}

Transcriber::Transcriber(const TranscriberFlags& flags, const fs::path& data_folder)
    : search_(flags.search()),
      recognizer_(flags.model, flags.cpu ? at::Device(at::kCPU) : best_device(), data_folder),
      decoder_(recognizer_.dictionary(), recognizer_.post_process(), search_),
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
        waiting.waveforms.push_back(tasks::read_waveform(file, recognizer_.audio_input()));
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
  std::vector<std::vector<decode::Word>> words = ops::ctc_decode(scores, decoder_);
  for (size_t i = 0; i < words.size(); ++i) {
    job.take(waiting.items[i], with_times(std::move(words[i]), std::ssize(waiting.waveforms[i])));
  }
}

decode::Transcript Transcriber::transcribe_windows(
    const fs::path& file, const std::function<void(double)>& show_progress) const {
  const AudioInput& input = recognizer_.audio_input();
  audio::Stream stream(file, input.sample_rate);
  const int64_t frames = input.frames(stream.size()), window = input.frames(window_samples_);
  const int64_t margin = window / kWindowsPerMargin;
  decode::LongDecode decode(decoder_, window);
  for (int64_t done = 0; done < frames;) {
    // Windows start on whole frames, so theirs are those that the whole recording would have.
    const int64_t first = std::clamp<int64_t>(done - margin, 0, frames - window);
    const int64_t end = first + window == frames ? frames : first + window - margin;
    const int64_t first_sample = first * recognizer_.frame_samples();
    std::vector<float> samples =
        stream.read(first_sample, std::min(window_samples_, stream.size() - first_sample));
    // Each window by itself, as an utterance was in training: loudness drifts over an hour.
    if (input.normalize) audio::normalize(samples);
    const Packed scores = recognizer_.log_probabilities({&samples, 1});
    decode.append(ops::emissions_of(scores.values).slice(done - first, end - done));
    done = end;
    show_progress(static_cast<double>(done) / frames);
  }
  return with_times(decode.finish(), stream.size());
}

decode::Transcript Transcriber::with_times(std::vector<decode::Word> words, int64_t samples) const {
  const double rate = sample_rate(), frame_seconds = recognizer_.frame_samples() / rate;
  decode::Transcript transcript{.seconds = samples / rate};
  for (decode::Word& word : words) {
    transcript.words.push_back(
        {std::move(word.text), word.begin * frame_seconds, word.end * frame_seconds});
  }
  return transcript;
}

}  // namespace fairtrain::app
