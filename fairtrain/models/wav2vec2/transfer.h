#pragma once

#include "fairtrain/models/wav2vec2/ctc_model.h"
#include "fairtrain/models/wav2vec2/pretrained.h"
#include "fairtrain/text/dictionary.h"

/// From a model in a file to one that runs.
namespace fairtrain::models {

/// Throws UserError if the stored architecture is not valid.
EncoderShape shape_of(const Pretrained& source);

/// The source's tensor for each parameter whose name starts with `prefix`, for
/// Parameters::allocate. Throws UserError if one but the mask embedding is missing or has another
/// shape.
NamedTensors encoder_weights(const Pretrained& source, const Parameters& parameters,
                             std::string_view prefix);

/// Allocates `model` with the weights of `source`. The output layer is carried over symbol by
/// symbol into the order of `dictionary`. What the source may lack starts at random from `key`: the
/// mask embedding, the output layer, and rows for new symbols. Throws UserError if any other tensor
/// is missing or has another shape.
void transfer_weights(const Pretrained& source, const text::Dictionary& dictionary, RandomKey key,
                      CtcModel& model);

}  // namespace fairtrain::models
