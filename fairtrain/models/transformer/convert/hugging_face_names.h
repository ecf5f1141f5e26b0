#pragma once

#include <optional>
#include <string>

namespace fairtrain::transformer {

/// transformers' name for a tensor of RoBERTa, as RobertaForMaskedLM and
/// RobertaForSequenceClassification have it. `head` is the classification head's name.
std::string roberta_name_in_transformers(const std::string& ours, const std::string& head);

/// fairseq's name for one of transformers' tensors. It also takes the names of a bare RobertaModel.
std::string roberta_name_in_fairseq(const std::string& theirs, const std::string& head);

/// Between model.activation_fn and transformers' names. Nothing for one that fairtrain lacks.
std::string activation_in_transformers(const std::string& ours);
std::optional<std::string> activation_in_fairseq(const std::string& theirs);

}  // namespace fairtrain::transformer
