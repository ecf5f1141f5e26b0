/// `wav2vec_classifier`: a speech encoder that gives a whole utterance a class.
#pragma once

#include "fairtrain/core/catalog.h"
#include "fairtrain/models/wav2vec2/convert/pretrained.h"

namespace fairtrain::wav2vec2 {

void register_classifier(Catalog& catalog);

/// Builds a classifier for inference. `head` is `source.classifier`. Throws UserError.
LoadedModel load_classifier(const Pretrained& source, const PretrainedClassifier& head,
                            Runtime runtime);

}  // namespace fairtrain::wav2vec2
