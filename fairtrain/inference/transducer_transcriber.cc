#include "fairtrain/inference/transducer_transcriber.h"

#include <c10/core/GradMode.h>

#include "fairtrain/audio/audio.h"
#include "fairtrain/audio/live_input.h"
#include "fairtrain/audio/stream.h"
#include "fairtrain/capabilities/transducer.h"
#include "fairtrain/core/upload.h"
#include "fairtrain/inference/piece_batcher.h"
#include "fairtrain/inference/windows.h"
#include "fairtrain/inference/word_builder.h"
#include "fairtrain/tasks/cuts/filter_bank_batch.h"

namespace fairtrain::inference {
namespace {

using audio::KaldiFilterBank;
using TakeSamples = std::function<void(std::span<const float>)>;

class TransducerTranscriber : public PieceBatcher {
 public:
  TransducerTranscriber(LoadedModel loaded, const TranscriberFlags& flags)
      : PieceBatcher(flags, loaded.model->parameters().runtime().device),
        loaded_(std::move(loaded)),
        model_(require_capability<Transducer>(*loaded_.model, "transcribing")),
        format_(model_.format()),
        beam_(flags.beam.value_or(1)),
        by_ctc_(flags.decoder == "ctc" || format_.context == 0),
        piece_seconds_(flags.window_seconds.value_or(40)) {
    const TranscriberFlags plain;
    const auto refuse = [&](std::string what, std::string fix) {
      return UserError({std::move(what), flags.model, std::move(fix)});
    };
    if (!flags.language_model.empty() || !flags.lexicon.empty() || !flags.modalities.empty() ||
        flags.second_weight != plain.second_weight) {
      throw refuse("a transducer takes no --lm, --lexicon, --add-weight or --modalities",
                   "leave them out");
    }
    if (flags.decoder != plain.decoder && (flags.decoder != "ctc" || !format_.has_ctc))
      throw refuse(fmt::format("this model has no decoder '{}'", flags.decoder),
                   "leave out --decoder");
    if (by_ctc_ && beam_ > 1)
      throw refuse("this model's CTC head is decoded greedily", "leave out --beam");
  }

  const text::Dictionary& dictionary() const override {
    return loaded_.dictionaries.find(kTarget)->second;
  }
  bool reads_filter_banks() const override { return true; }
  void audit(data::Manifest& manifest) const override {
    manifest.audit(KaldiFilterBank::kSampleRate);
  }

  void listen(const Listener& listener) const override {
    if (model_.begin_stream() == nullptr) {
      throw UserError(
          {"this model sees a whole recording at once, so it cannot transcribe a stream",
           "standard input",
           "name a file; or use a model that was trained with --causal 1, and no -1 for "
           "--chunk-size or --left-context-frames"});
    }
    const c10::NoGradGuard no_gradients;
    stream(
        "standard input",
        [](const TakeSamples& take) { audio::read_live_input(KaldiFilterBank::kSampleRate, take); },
        listener);
  }

 private:
  void append_tail(data::FilterBanks& values) const {
    values.insert(values.end(), format_.tail_frames * KaldiFilterBank::kBins,
                  KaldiFilterBank::kSilence);
  }

  /// Transcribes the samples that `source` hands over. Returns their length in seconds.
  double stream(const std::string& name, const std::function<void(const TakeSamples&)>& source,
                const Listener& listener) const {
    KaldiFilterBank bank;
    const std::unique_ptr<EncoderStream> encoder = model_.begin_stream();
    search::TransducerSearch search(model_, 1, beam_, by_ctc_);
    WordBuilder words(dictionary(), format_.frame_seconds, listener);
    int64_t samples = 0;
    const auto seconds = [&] { return 1.0 * samples / KaldiFilterBank::kSampleRate; };
    const auto advance = [&](std::span<const float> more, bool last) {
      samples += std::ssize(more);
      data::FilterBanks values = bank.advance(more, last);
      if (last) append_tail(values);
      const at::Tensor frames = encoder->advance(
          upload(values, device()).view({data::frames_in(values), KaldiFilterBank::kBins}), last);
      search.advance({frames, {frames.size(0)}});
      if (!search.is_finite(0)) throw output_not_finite(name);
      words.add(last ? search.finish(0) : search.take_settled(0), seconds());
    };
    source([&](std::span<const float> more) { advance(more, /*last=*/false); });
    advance({}, /*last=*/true);
    words.end_word();
    return seconds();
  }

  decode::Transcript stream_file(const std::filesystem::path& file) const {
    constexpr int64_t kPortion = KaldiFilterBank::kSampleRate;
    const auto source = [&](const TakeSamples& take) {
      audio::Stream samples(file, KaldiFilterBank::kSampleRate);
      for (int64_t first = 0; first < samples.size(); first += kPortion)
        take(samples.read(first, std::min(kPortion, samples.size() - first)));
    };
    decode::Transcript transcript;
    transcript.seconds = stream(file, source, {.take_word = [&](const decode::TimedWord& word) {
                                  transcript.words.push_back(word);
                                }});
    return transcript;
  }

  decode::Transcript cut(const Job& job, int64_t item, const TakePiece& take) const override {
    const auto take_filter_banks = [&](data::FilterBanks values, double start, double seconds) {
      append_tail(values);
      const int64_t frames = model_.output_frames(data::frames_in(values));
      if (frames > 0 && seconds > 0)
        take({{{0}, {{std::string(kFilterBanks), tasks::pad_filter_banks({&values, 1}, at::kCPU)}}},
              frames,
              start,
              seconds});
    };
    if (job.filter_banks) {
      data::FilterBanks values = job.filter_banks(item);
      const double seconds =
          1.0 * data::frames_in(values) * KaldiFilterBank::kHop / KaldiFilterBank::kSampleRate;
      take_filter_banks(std::move(values), 0, seconds);
      return {.seconds = seconds};
    }
    const std::filesystem::path file = job.files(item).audio;
    const audio::Header header = audio::probe(file);
    if (header.samples > piece_seconds_ * header.sample_rate && model_.begin_stream() != nullptr)
      return stream_file(file);
    return {.seconds = cut_audio(
                file, {.frames = KaldiFilterBank::frames}, piece_seconds_, [&](const Piece& piece) {
                  const at::Tensor& samples = piece.input.stream(kAudio).values;
                  take_filter_banks(
                      KaldiFilterBank::of(std::span(samples.data_ptr<float>(), samples.numel())),
                      piece.start_seconds, piece.seconds);
                })};
  }

  std::vector<PieceWords> transcribe(const Batch& batch,
                                     const std::vector<Piece>& pieces) const override {
    search::TransducerSearch search(model_, batch.size(), beam_, by_ctc_);
    search.advance(model_.encode(batch));
    std::vector<PieceWords> all;
    for (int64_t i = 0; i < batch.size(); ++i) {
      std::vector<decode::TimedWord> timed;
      WordBuilder words(
          dictionary(), format_.frame_seconds / pieces[i].seconds,
          {.take_word = [&](const decode::TimedWord& word) { timed.push_back(word); }});
      words.add(search.finish(i), 1);
      words.end_word();
      all.push_back(search.is_finite(i) ? PieceWords(std::move(timed)) : std::nullopt);
    }
    return all;
  }

  LoadedModel loaded_;
  const Transducer& model_;
  Transducer::Format format_;
  int64_t beam_;
  bool by_ctc_;
  double piece_seconds_;
};

}  // namespace

std::unique_ptr<Transcriber> make_transducer_transcriber(LoadedModel model,
                                                         const TranscriberFlags& flags) {
  return std::make_unique<TransducerTranscriber>(std::move(model), flags);
}

}  // namespace fairtrain::inference
