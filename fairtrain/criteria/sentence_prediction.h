#pragma once

#include "fairtrain/core/catalog.h"

namespace fairtrain::criteria {

/// Adds the criterion sentence_prediction, which scores a SentenceClassifier.
void register_sentence_prediction(Catalog& catalog);

}  // namespace fairtrain::criteria
