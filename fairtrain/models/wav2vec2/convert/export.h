#pragma once

#include <filesystem>
#include <string>

#include "fairtrain/models/wav2vec2/convert/pretrained.h"

/// Exports a model for fairseq or transformers. Everything here throws UserError or RunError.
namespace fairtrain::wav2vec2 {

/// The model's name in fairseq: "wav2vec2" or "hubert"; with an output layer, a name such as
/// "wav2vec_ctc".
std::string fairseq_model_name(const Pretrained& model);

/// The weights under the names that this fairseq model gives them.
checkpoint::Node::Dict fairseq_weights(const Pretrained& model);

/// `source` with exactly the tensors that transcribing needs, checked against its architecture.
Pretrained without_pretraining_parts(Pretrained source);

/// Turns one of K-wav2vec's models into an encoder with one output layer, which is all that the
/// exports below take. Any other model stays as it is.
Pretrained as_plain_model(Pretrained model);

/// Fills `folder`, which exists, with a model for transformers and its feature extractor, and with
/// a tokenizer if there is an output layer. That layer must name its symbols.
void export_hugging_face(Pretrained model, const std::filesystem::path& folder);

/// Fills `folder` with LoRA's factors and the head as PEFT saves them. `model` was read from
/// `files`.
void export_peft(const Pretrained& model, const checkpoint::ModelFiles& files,
                 const std::filesystem::path& folder);

/// Writes the adapters and the output layer as one of MMS's languages, and beside them their
/// symbols.
void export_adapter(const Pretrained& model, const checkpoint::ModelFiles& files,
                    const std::filesystem::path& file);

/// Writes a checkpoint that fairseq loads with no other file. The model needs an output layer that
/// names its symbols.
void export_fairseq(Pretrained model, const std::filesystem::path& file);

}  // namespace fairtrain::wav2vec2
