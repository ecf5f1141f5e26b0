#include "fairtrain/prepare/corpus.h"

namespace fairtrain::prepare {

void Corpus::omit(std::vector<std::optional<Omission>> verdicts) {
  std::vector<Utterance> kept;
  for (size_t i = 0; i < utterances.size(); ++i) {
    if (verdicts[i]) {
      omissions.push_back(std::move(*verdicts[i]));
    } else {
      kept.push_back(std::move(utterances[i]));
    }
  }
  utterances = std::move(kept);
}

}  // namespace fairtrain::prepare
