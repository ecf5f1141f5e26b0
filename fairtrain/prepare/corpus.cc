#include "fairtrain/prepare/corpus.h"

#include <algorithm>
#include <iterator>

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

void Corpus::append(Corpus other) {
  layout = std::move(other.layout);
  std::ranges::move(other.utterances, std::back_inserter(utterances));
  std::ranges::move(other.omissions, std::back_inserter(omissions));
}

}  // namespace fairtrain::prepare
