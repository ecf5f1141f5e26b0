#include "fairtrain/models/wav2vec2/seq2seq_model.h"

#include "fairtrain/base/log.h"
#include "fairtrain/core/stored_weights.h"
#include "fairtrain/criteria/validation_wer.h"
#include "fairtrain/models/wav2vec2/convert/fairseq_order.h"
#include "fairtrain/models/wav2vec2/convert/source.h"
#include "fairtrain/models/wav2vec2/convert/transfer.h"
#include "fairtrain/models/wav2vec2/ctc_model.h"

namespace fairtrain::wav2vec2 {
namespace {

struct Seq2SeqOptions {
  CtcOptions training;  ///< Up to the output layer, the two kinds of model train alike.
  nn::SpeechDecoderOptions decoder;
  criteria::ValidationWer validation;
};

class Seq2SeqModel : public Model,
                     public AudioModel,
                     public TokenPredictor,
                     public SequenceGenerator {
 public:
  Seq2SeqModel(Runtime runtime, const ModelShape& shape, const Seq2SeqOptions& options,
               int64_t symbols)
      : Model(runtime),
        shape_(shape),
        options_(options),
        encoder_(parameters()
                     .root()
                     .child(kSeq2SeqEncoderName)
                     .frozen_until(options.training.frozen_updates),
                 shape.encoder, options.training.encoder),
        projection_(add_projection()),
        decoder_(parameters().root().child("decoder").as_head(), options.decoder, symbols) {
    list_in_fairseq_order(parameters());
  }

  AudioInput audio_input() const override {
    AudioInput input = shape_.audio_input();
    input.longest_target = longest_output();
    return input;
  }

  TokenPrediction predict_tokens(const Pass& pass) const override {
    return decoder_.predict(pass, encode(pass));
  }

  int64_t longest_output() const override { return options_.decoder.max_positions; }
  int64_t source_length(const Batch& batch) const override {
    return batch.stream(kAudio).values.size(1);
  }
  std::unique_ptr<Decoding> begin_decoding(const Pass& pass, int64_t beam) const override {
    return decoder_.begin_decoding(encode(pass), beam, pass.step);
  }

  std::vector<Evaluation> evaluations(const Dictionaries& dictionaries) const override {
    return options_.validation.evaluations(*this, dictionaries);
  }

  ActivationBytes activation_bytes(const BatchShape& batch, Kernels kernels) const override {
    const auto& [lengths, longest] = batch.stream(kAudio);
    std::vector<int64_t> frames, targets;
    for (const int64_t samples : lengths) {
      // Before a batch is read its transcripts are unknown. Speech has a letter in three frames.
      targets.push_back(
          frames.emplace_back(shape_.encoder.architecture.output_frames(samples)) / 3 + 1);
    }
    const Lengths tokens =
        batch.streams.contains(kTarget) ? batch.stream(kTarget) : Lengths::of(targets);
    return encoder_.activation_bytes(lengths, longest, kernels) +
           decoder_.activation_bytes(tokens, frames, kernels);
  }

  bool couples_utterances() const override { return encoder_.couples_utterances(); }
  OpUses tuned_ops() const override {
    OpUses uses = encoder_.tuned_ops();
    std::ranges::copy(decoder_.tuned_ops(), std::back_inserter(uses));
    return uses;
  }

  void describe(config::Value& config) const override {
    shape_.describe(config, "model.w2v_args.model");
  }

 private:
  std::optional<nn::Linear> add_projection() {
    const int64_t inputs = shape_.encoder.architecture.transformer.width,
                  outputs = options_.decoder.width();
    if (inputs == outputs) return std::nullopt;
    return nn::Linear::make(parameters().root().child("encoder.proj").as_head(), inputs, outputs,
                            nn::xavier_uniform(inputs, outputs));
  }

  Packed encode(const Pass& pass) const {
    Packed frames = encoder_(pass);
    frames.values = nn::dropout(frames.values, options_.training.final_dropout,
                                nn::Layout(pass, frames).noise().child("proj"), pass.step);
    if (projection_) frames.values = (*projection_)(frames.values);
    return frames;
  }

  ModelShape shape_;
  Seq2SeqOptions options_;
  Encoder encoder_;
  std::optional<nn::Linear> projection_;
  nn::SpeechDecoder decoder_;
};

/// The source's encoder under this model's names, and its decoder if one is given.
NamedTensors seq2seq_weights(const Pretrained& source, const PretrainedDecoder* decoder,
                             const Parameters& parameters) {
  NamedTensors weights = encoder_weights(source, parameters, kSeq2SeqEncoderName);
  for (const Parameters::Entry& entry : parameters.entries()) {
    if (decoder != nullptr && !entry.name.starts_with(kSeq2SeqEncoderName))
      weights[entry.name] =
          fairtrain::stored_weight(decoder->weights, entry.name, entry.shape, source.source);
  }
  return weights;
}

std::unique_ptr<Model> build_seq2seq(const SourceOptions& from, const Seq2SeqOptions& options,
                                     const ModelContext& context) {
  const std::optional<Pretrained> source = find_source(from, context.start);
  const text::Dictionary& dictionary = context.task.dictionary(kTarget);
  const ModelShape shape = choose_shape(from, source);
  auto model = std::make_unique<Seq2SeqModel>(context.runtime, shape, options, dictionary.size());
  if (!source || !takes_weights(source, from, context.start)) {
    notice_random_encoder(source, shape);
    model->parameters().allocate({}, context.key);
    return model;
  }
  const Pretrained& stored = *source;
  const bool same_symbols = stored.decoder && stored.decoder->symbols == dictionary.symbols();
  if (context.start != nullptr && context.start->continues && !stored.decoder)
    refuse_other_model(stored);
  if (stored.decoder && !same_symbols)
    log::notice("{} has another dictionary, so only its encoder is taken", stored.source);
  model->parameters().allocate(
      seq2seq_weights(stored, same_symbols ? &*stored.decoder : nullptr, model->parameters()),
      context.key);
  return model;
}

ModelBuilder declare_seq2seq(const config::Reader& reader) {
  config::Section model = reader.section("model"), task = reader.section("task");
  task.require(task.option("autoregressive", false,
                           "The targets are a decoder's, and end in the end symbol."),
               "autoregressive", "the model wav2vec_seq2seq needs task.autoregressive",
               "set task.autoregressive=true");
  model.accept_without_effect({"autoregressive"});
  return std::bind_front(
      build_seq2seq, SourceOptions::declare(reader, Variant::kWav2Vec2, "model.w2v_args.model"),
      Seq2SeqOptions{CtcOptions::declare(reader), nn::SpeechDecoderOptions::declare(model),
                     criteria::ValidationWer::declare(reader)});
}

}  // namespace

void register_seq2seq(Catalog& catalog) {
  catalog.models.add({kSeq2SeqModelName,
                      "A wav2vec 2.0 or HuBERT encoder with a transformer decoder.",
                      declare_seq2seq});
}

LoadedModel load_seq2seq(const Pretrained& source, Runtime runtime) {
  const PretrainedDecoder& decoder = source.decoder.value();
  const auto dictionary = text::Dictionary::restore(decoder.symbols);
  auto model = std::make_unique<Seq2SeqModel>(
      runtime, shape_of(source), Seq2SeqOptions{.decoder = decoder.options}, dictionary.size());
  model->parameters().allocate(seq2seq_weights(source, &decoder, model->parameters()),
                               RandomKey(0));
  const criteria::ValidationWer validation{.post_process = source.post_process.value_or("letter")};
  return {std::move(model), {{std::string(kTarget), dictionary}}, validation.joining(dictionary)};
}

}  // namespace fairtrain::wav2vec2
