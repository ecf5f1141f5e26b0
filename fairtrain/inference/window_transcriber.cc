#include "fairtrain/inference/window_transcriber.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <span>

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/silence.h"
#include "fairtrain/decode/ctc/long_decode.h"
#include "fairtrain/inference/windows.h"
#include "fairtrain/ops/ctc.h"
#include "fairtrain/tasks/audio/waveforms.h"
#include "fairtrain/text/unicode.h"

namespace fairtrain::inference {
namespace {

namespace fs = std::filesystem;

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

class WindowTranscriber : public Transcriber {
 public:
  WindowTranscriber(LoadedModel model, const TranscriberFlags& flags)
      : recognizer_(std::move(model), flags.model, flags.heads()),
        decoder_(make_decoder(recognizer_, flags, flags.search())),
        window_samples_(
            std::llround(flags.window_seconds.value_or(kWindowSeconds) * sample_rate())),
        batch_samples_(flags.batch_seconds > 0 ? std::llround(flags.batch_seconds * sample_rate())
                                               : recognizer_.batch_samples()) {
    std::optional<decode::SearchOptions> search = flags.search();
    const std::vector<decode::Weights> pairs = flags.weights();
    for (size_t i = 1; search && i < pairs.size(); ++i) {
      search->weights = pairs[i];
      other_decoders_.emplace_back(recognizer_.dictionaries().front(), recognizer_.post_process(),
                                   search, decoder_.get());
    }
  }

  const text::Dictionary& dictionary() const override { return recognizer_.dictionaries().front(); }
  void audit(data::Manifest& manifest) const override { manifest.audit(sample_rate()); }
  void run(const Job& job) const override;

 private:
  int64_t sample_rate() const { return recognizer_.audio_input().sample_rate; }

  struct Waiting {
    std::vector<int64_t> items;
    std::vector<std::vector<float>> waveforms;
    std::vector<audio::Sounding> kept;
    int64_t samples = 0;
  };

  void transcribe_batch(Waiting waiting, const Job& job) const;
  decode::Transcript transcribe_windows(const std::filesystem::path& file,
                                        const std::function<void(double)>& show_progress) const;
  decode::Transcript with_times(const std::vector<decode::Word>& words,
                                const audio::Sounding& kept) const;

  Recognizer recognizer_;
  std::unique_ptr<decode::Decoder> decoder_;
  std::deque<decode::Decoder> other_decoders_;  ///< For Transcript::other_texts.

  int64_t window_samples_;
  int64_t batch_samples_;
};

void WindowTranscriber::run(const Job& job) const {
  Waiting waiting;
  for (int64_t item = 0; item < job.count; ++item) {
    const auto show_progress = [&](double done) { job.show_progress((item + done) / job.count); };
    show_progress(0);
    const fs::path file = job.files(item).audio;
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

void WindowTranscriber::transcribe_batch(Waiting waiting, const Job& job) const {
  const Packed scores = recognizer_.log_probabilities(waiting.waveforms);
  const std::vector<std::vector<decode::Word>> words = ops::ctc_decode(scores, *decoder_);
  std::vector<decode::Transcript> transcripts;
  for (size_t i = 0; i < words.size(); ++i)
    transcripts.push_back(with_times(words[i], waiting.kept[i]));
  for (const decode::Decoder& other : other_decoders_) {
    auto transcript = transcripts.begin();
    for (const std::vector<decode::Word>& own : ops::ctc_decode(scores, other))
      transcript++->other_texts.push_back(decode::join_words(own));
  }
  int64_t first_frame = 0;
  for (size_t i = 0; i < words.size(); ++i) {
    if (has_nan(scores, first_frame, scores.lengths[i])) {
      job.fail(output_not_finite(job.files(waiting.items[i]).audio));
    } else {
      job.take(waiting.items[i], transcripts[i]);
    }
    first_frame += scores.lengths[i];
  }
}

decode::Transcript WindowTranscriber::transcribe_windows(
    const fs::path& file, const std::function<void(double)>& show_progress) const {
  const int64_t most_frames = recognizer_.audio_input().frames(window_samples_);
  std::vector<decode::LongDecode> decodes = {{*decoder_, most_frames}};
  for (const decode::Decoder& other : other_decoders_) decodes.emplace_back(other, most_frames);
  const int64_t samples =
      run_in_windows(recognizer_, file, window_samples_, [&](const auto& emissions, double done) {
        for (decode::LongDecode& one : decodes) one.append(emissions);
        show_progress(done);
      });
  decode::Transcript transcript = with_times(decodes.front().finish(), {.samples = samples});
  for (size_t i = 1; i < decodes.size(); ++i)
    transcript.other_texts.push_back(decode::join_words(decodes[i].finish()));
  return transcript;
}

decode::Transcript WindowTranscriber::with_times(const std::vector<decode::Word>& words,
                                                 const audio::Sounding& kept) const {
  const double rate = sample_rate();
  const int64_t hop = recognizer_.audio_input().hop;
  decode::Transcript transcript{.seconds = kept.samples / rate};
  // A model that pads its frames may have a last one that ends after the recording.
  const auto seconds = [&](int64_t sample) { return std::min(sample, kept.samples) / rate; };
  for (const decode::Word& word : words) {
    transcript.words.push_back({text::compose(word.text), seconds(kept.original(word.begin * hop)),
                                seconds(kept.original(word.end * hop - 1) + 1), std::nullopt,
                                word.confidence});
  }
  return transcript;
}

}  // namespace

std::unique_ptr<Transcriber> make_window_transcriber(LoadedModel model,
                                                     const TranscriberFlags& flags) {
  return std::make_unique<WindowTranscriber>(std::move(model), flags);
}

}  // namespace fairtrain::inference
