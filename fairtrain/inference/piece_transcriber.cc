#include "fairtrain/inference/piece_transcriber.h"

#include <numeric>
#include <utility>

#include "fairtrain/base/strings.h"
#include "fairtrain/capabilities/clip_model.h"
#include "fairtrain/capabilities/frame_classifier.h"
#include "fairtrain/data/clips/clip_audit.h"
#include "fairtrain/inference/piece_batcher.h"
#include "fairtrain/inference/windows.h"
#include "fairtrain/ops/ctc.h"
#include "fairtrain/search/beam_search.h"
#include "fairtrain/text/fields.h"
#include "fairtrain/text/words.h"

namespace fairtrain::inference {
namespace {

std::vector<decode::TimedWord> spread_evenly(std::string_view sentence) {
  std::vector<decode::TimedWord> words;
  const auto length = static_cast<double>(sentence.size());
  for (const std::string_view word : text::split_fields(sentence)) {
    const auto first = static_cast<double>(word.data() - sentence.data());
    words.push_back(
        {std::string(word), first / length, (first + static_cast<double>(word.size())) / length});
  }
  return words;
}

std::optional<data::ClipFormat> choose_clip_format(const Model& model,
                                                   const std::string& modalities) {
  const auto* reader = dynamic_cast<const ClipModel*>(&model);
  if (reader == nullptr) return std::nullopt;
  data::ClipFormat format = reader->clip_format();
  if (modalities.empty()) return format;
  std::vector<std::string> names;
  for (const std::string_view name : split_at(modalities, ',')) names.emplace_back(trim(name));
  const std::optional<data::Modalities> chosen = data::Modalities::named(names);
  if (!chosen)
    throw UserError({.what = fmt::format("--modalities cannot be '{}'", modalities),
                     .fix = "use video, audio or audio,video"});
  format.choose_modalities(*chosen);
  return format;
}

class PieceTranscriber : public PieceBatcher {
 public:
  PieceTranscriber(LoadedModel loaded, const TranscriberFlags& flags)
      : PieceBatcher(flags, loaded.model->parameters().runtime().device),
        loaded_(std::move(loaded)),
        clips_(choose_clip_format(*loaded_.model, flags.modalities)),
        generator_(dynamic_cast<const SequenceGenerator*>(loaded_.model.get())),
        piece_seconds_(flags.window_seconds.value_or(24)) {
    const TranscriberFlags plain;
    if (flags.decoder != plain.decoder || flags.second_weight != plain.second_weight) {
      throw UserError(
          {.what = "--decoder and --add-weight need two output layers", .fix = "leave them out"});
    }
    const text::Dictionary& symbols = loaded_.dictionaries.find(kTarget)->second;
    if (generator_ == nullptr) {
      ctc_.emplace(symbols, loaded_.post_process, flags.search());
    } else if (flags.language_model.empty() && flags.lexicon.empty()) {
      // fairseq's search ends once `beam` hypotheses have. With a model that is very sure, poor
      // short ones can end it before the right one is complete, so the default is greedy.
      search_.beam = std::min(flags.beam.value_or(1), symbols.size() - 1);
    } else {
      throw UserError(
          {.what = "a model with a decoder takes no --lm or --lexicon", .fix = "leave them out"});
    }
  }

  const text::Dictionary& dictionary() const override {
    return loaded_.dictionaries.find(kTarget)->second;
  }

  bool writes_lower_case() const override { return clips_ && generator_ != nullptr; }

  data::ClipFiles files_of(const std::filesystem::path& file) const override {
    if (!clips_) return {file, file};
    return data::ClipFiles::around(file);
  }

  void audit(data::Manifest& manifest) const override {
    if (!clips_ || (!clips_->modalities.video && !manifest.lists_clips())) {
      manifest.audit(clips_ ? audio::LogFilterBank::kSampleRate : audio_input().sample_rate);
      return;
    }
    data::require_clips(manifest);
    std::vector<int64_t> rows(manifest.size());
    std::iota(rows.begin(), rows.end(), 0);
    data::audit_clips(manifest, rows, *clips_, {});
  }

 private:
  AudioInput audio_input() const {
    return require_capability<AudioModel>(*loaded_.model, "transcribing").audio_input();
  }

  decode::Transcript cut(const Job& job, int64_t item, const TakePiece& take) const override {
    const data::ClipFiles files = job.files(item);
    return {.seconds = clips_ ? cut_clip(files, *clips_, piece_seconds_, take)
                              : cut_audio(files.audio, audio_input(), piece_seconds_, take)};
  }

  std::vector<PieceWords> transcribe(const Batch& batch,
                                     const std::vector<Piece>& pieces) const override {
    if (ctc_) return classify(Pass::over(batch), *ctc_);
    // No speech has more tokens than frames. A limit of its own keeps a piece apart from its batch.
    std::vector<decode::OutputLimits> limits;
    for (const Piece& piece : pieces) limits.push_back({piece.frames});
    return generate(Pass::over(batch), std::move(limits));
  }

  std::vector<PieceWords> generate(const Pass& pass,
                                   std::vector<decode::OutputLimits> limits) const {
    std::vector<PieceWords> all;
    for (const auto& found : search::beam_search({generator_}, pass, search_, std::move(limits))) {
      all.emplace_back();
      if (std::isfinite(found.front().score)) all.back() = words_of(found.front());
    }
    return all;
  }

  /// A token belongs to the last word of the text up to it.
  std::vector<decode::TimedWord> words_of(const decode::ScoredSequence& sequence) const {
    std::vector<int64_t> so_far;
    std::string sentence;
    std::vector<std::vector<float>> scores;
    for (size_t i = 0; i < sequence.tokens.size(); ++i) {
      so_far.push_back(sequence.tokens[i]);
      const std::string before =
          std::exchange(sentence, text::join_symbols(dictionary(), so_far, loaded_.post_process));
      scores.resize(text::split_fields(sentence).size());
      if (sentence != before && !scores.empty()) scores.back().push_back(sequence.token_scores[i]);
    }
    std::vector<decode::TimedWord> words = spread_evenly(sentence);
    for (size_t i = 0; i < words.size(); ++i)
      words[i].confidence = decode::confidence_of(scores[i]);
    return words;
  }

  std::vector<PieceWords> classify(const Pass& pass, const decode::Decoder& decoder) const {
    const auto& classifier = require_capability<FrameClassifier>(*loaded_.model, "transcribing");
    const Packed scores = ops::ctc_log_probabilities(
        classifier.classify_frames(pass, {std::string(kTarget)}).front());
    std::vector<PieceWords> all;
    int64_t first = 0;
    for (const std::vector<decode::Word>& words : ops::ctc_decode(scores, decoder)) {
      const int64_t frames = scores.lengths[all.size()];
      std::vector<decode::TimedWord> timed;
      for (const decode::Word& word : words)
        timed.push_back({word.text, 1.0 * word.begin / frames, 1.0 * word.end / frames,
                         std::nullopt, word.confidence});
      all.push_back(has_nan(scores, first, frames) ? PieceWords() : std::move(timed));
      first += frames;
    }
    return all;
  }

  LoadedModel loaded_;

  std::optional<data::ClipFormat> clips_;  ///< Nothing for a model of audio.
  const SequenceGenerator* generator_;     ///< Null for a CTC model, which has `ctc_`.
  std::optional<decode::Decoder> ctc_;
  decode::BeamOptions search_;
  double piece_seconds_;
};

}  // namespace

std::unique_ptr<Transcriber> make_piece_transcriber(LoadedModel model,
                                                    const TranscriberFlags& flags) {
  return std::make_unique<PieceTranscriber>(std::move(model), flags);
}

}  // namespace fairtrain::inference
