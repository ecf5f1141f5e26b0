#include "fairtrain/prepare/corpus.h"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

namespace fairtrain::prepare {

Omission omission_of_file(std::string reason, const Utterance& utterance, std::string detail) {
  const std::string file = utterance.audio.string();
  return {std::move(reason),
          utterance.where.empty() ? file : fmt::format("{} ({})", file, utterance.where),
          std::move(detail)};
}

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
