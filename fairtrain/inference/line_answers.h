#pragma once

#include <functional>
#include <vector>

#include "fairtrain/config/value.h"
#include "fairtrain/inference/text_models.h"
#include "fairtrain/inference/token_speller.h"
#include "fairtrain/tasks/text/text_dataset.h"

namespace fairtrain::inference {

/// Runs a model on some lines' tokens. It gives a map for each: `text` is the answer, and the other
/// keys are the details that --json prints.
using Answerer =
    std::function<std::vector<config::Value>(const std::vector<tasks::TokenRow>& sources)>;

/// Translations or summaries, with the `nbest` hypotheses. A sentence's length limit follows from
/// its own length, so the result does not depend on the batch.
Answerer generated_answers(const TextModels& models, const TokenSpeller& speller,
                           const decode::BeamOptions& search, int64_t nbest,
                           std::vector<int64_t> prefix);

/// Each line's label or numbers. The model is a SentenceClassifier.
Answerer class_answers(const TextModels& models);

/// Each line with its masks filled in, and the `nbest` tokens for each mask. The model is a
/// TokenPredictor without a decoder.
Answerer mask_answers(const TextModels& models, const TokenSpeller& speller, int64_t nbest);

}  // namespace fairtrain::inference
