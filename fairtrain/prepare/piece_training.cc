#include "fairtrain/prepare/piece_training.h"

#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include <fmt/format.h>
#include <sentencepiece_trainer.h>

#include "fairtrain/base/error.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::prepare {
namespace {

using Transcripts = std::vector<const std::string*>;

class Sentences : public sentencepiece::SentenceIterator {
 public:
  explicit Sentences(std::span<const std::string* const> transcripts) : left_(transcripts) {}

  bool done() const override { return left_.empty(); }
  void Next() override { left_ = left_.subspan(1); }
  const std::string& value() const override { return *left_.front(); }
  sentencepiece::util::Status status() const override { return {}; }

 private:
  std::span<const std::string* const> left_;
};

/// The characters that `held_out` has and `training` lacks, in the order in which they first occur.
std::vector<std::string> unseen_characters(const Transcripts& training,
                                           const Transcripts& held_out) {
  std::unordered_set<std::string_view> seen = {" "};
  for (const std::string* transcript : training) {
    for (const std::string_view character : text::split_code_points(*transcript))
      seen.insert(character);
  }
  std::vector<std::string> unseen;
  for (const std::string* transcript : held_out) {
    for (const std::string_view character : text::split_code_points(*transcript)) {
      if (seen.insert(character).second) unseen.emplace_back(character);
    }
  }
  return unseen;
}

}  // namespace

std::string train_piece_model(std::span<const Subset> subsets, int64_t size, bool bpe) {
  Transcripts training, held_out;
  for (const Subset& subset : subsets) {
    const bool is_training = subsets.size() == 1 || subset.name.starts_with("train");
    for (const Utterance& one : subset.utterances)
      (is_training ? training : held_out).push_back(&one.text);
  }
  // Each unseen character becomes a sentence. SentencePiece's own option for this, required_chars,
  // aborts the training of a BPE model in version 0.1.97.
  const std::vector<std::string> unseen = unseen_characters(training, held_out);
  for (const std::string& character : unseen) training.push_back(&character);

  Sentences sentences(training);
  std::string bytes;
  // The text is normalised already, and every character must stay writable.
  const auto status = sentencepiece::SentencePieceTrainer::Train(
      std::unordered_map<std::string, std::string>{{"vocab_size", std::to_string(size)},
                                                   {"model_type", bpe ? "bpe" : "unigram"},
                                                   {"hard_vocab_limit", "false"},
                                                   {"character_coverage", "1"},
                                                   {"normalization_rule_name", "identity"},
                                                   {"minloglevel", "2"}},
      &sentences, &bytes);
  if (!status.ok()) {
    throw UserError({.what = fmt::format("SentencePiece cannot make {} pieces: {}", size,
                                         status.error_message()),
                     .fix = "raise --vocab-size above the number of different characters"});
  }
  return bytes;
}

}  // namespace fairtrain::prepare
