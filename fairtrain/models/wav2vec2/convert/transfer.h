#pragma once

#include "fairtrain/core/task.h"
#include "fairtrain/models/wav2vec2/convert/pretrained.h"
#include "fairtrain/models/wav2vec2/ctc_model.h"

/// From a model in a file to one that runs.
namespace fairtrain::wav2vec2 {

/// Throws UserError if the stored architecture is not valid.
ModelShape shape_of(const Pretrained& source);

/// The sizes of the layers that follow the source's encoder.
OutputShape outputs_of(const Pretrained& source);

/// The source's tensor `name`. Throws UserError if it is missing or has another shape.
at::Tensor stored_weight(const Pretrained& source, const std::string& name,
                         const std::vector<int64_t>& shape);

/// The source's tensors for those of `parameters` whose names begin with `prefix` and a dot. It may
/// lack the mask embedding.
NamedTensors encoder_weights(const Pretrained& source, const Parameters& parameters,
                             std::string_view prefix);

/// Allocates `model` with the weights of `source`. Each output layer is carried over symbol by
/// symbol into the order of its stream's dictionary. What the source may lack starts at random from
/// `key`: the mask embedding, all that follows the encoder, and rows for new symbols. Throws
/// UserError if any other tensor is missing or has another shape.
void transfer_weights(const Pretrained& source, const Dictionaries& dictionaries, RandomKey key,
                      CtcModel& model);

/// A model with the source's encoder and extra layers, and an output layer of one random row.
std::unique_ptr<CtcModel> load_encoder(Pretrained source, Runtime runtime);

}  // namespace fairtrain::wav2vec2
