#include "fairtrain/inference/class_transcriber.h"

#include <cmath>

#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/inference/piece_batcher.h"

namespace fairtrain::inference {
namespace {

class ClassTranscriber : public PieceBatcher {
 public:
  ClassTranscriber(LoadedModel loaded, const TranscriberFlags& flags)
      : PieceBatcher(flags, loaded.model->parameters().runtime().device),
        loaded_(std::move(loaded)),
        input_(require_capability<AudioModel>(*loaded_.model, "classifying").audio_input()),
        piece_seconds_(flags.window_seconds.value_or(60)) {
    if (flags.search() || flags.decoder != TranscriberFlags().decoder)
      throw UserError({"a classifier has no search", flags.model,
                       "leave out --beam, --lm, --lexicon and --decoder"});
  }

  const text::Dictionary& dictionary() const override {
    return loaded_.dictionaries.find(kLabel)->second;
  }
  bool writes_classes() const override { return true; }
  void audit(data::Manifest& manifest) const override { manifest.audit(input_.sample_rate); }

 private:
  decode::Transcript cut(const Job& job, int64_t item, const TakePiece& take) const override {
    return {.seconds = cut_audio(job.files(item).audio, input_, piece_seconds_, take)};
  }

  std::vector<PieceWords> transcribe(const Batch& batch,
                                     const std::vector<Piece>& /*pieces*/) const override {
    const auto& model = require_capability<SentenceClassifier>(*loaded_.model, "classifying");
    const auto [chances, classes] =
        model.classify(Pass::over(batch)).to(at::kCPU, at::kFloat).softmax(1).max(1);
    std::vector<PieceWords> all(batch.size());
    for (int64_t i = 0; i < batch.size(); ++i) {
      const auto chance = chances[i].item<double>();
      if (std::isnan(chance)) continue;
      const std::string& name =
          dictionary().symbols()[text::Dictionary::kSpecials + classes[i].item<int64_t>()];
      all[i] = std::vector<decode::TimedWord>{
          {.text = name, .start_seconds = 0, .end_seconds = 1, .confidence = chance}};
    }
    return all;
  }

  LoadedModel loaded_;
  AudioInput input_;
  double piece_seconds_;
};

}  // namespace

std::unique_ptr<Transcriber> make_class_transcriber(LoadedModel model,
                                                    const TranscriberFlags& flags) {
  return std::make_unique<ClassTranscriber>(std::move(model), flags);
}

}  // namespace fairtrain::inference
