// The task `reversal`. Its sentences are drawn at random, so it needs no files.

#include <algorithm>
#include <numeric>

#include "fairtrain/core/upload.h"
#include "tests/toy/evaluation.h"
#include "tests/toy/family.h"

namespace fairtrain::toy {
namespace {

using Sentence = std::vector<int64_t>;
using text::Dictionary;

Padded pad(const std::vector<Sentence>& sentences, at::Device destination) {
  std::vector<int64_t> lengths;
  for (const Sentence& sentence : sentences) lengths.push_back(std::ssize(sentence));
  const int64_t longest = std::ranges::max(lengths);
  const at::Tensor values = staging_tensor({std::ssize(sentences), longest}, at::kLong, destination)
                                .fill_(Dictionary::kPad);
  for (size_t row = 0; row < sentences.size(); ++row) {
    std::ranges::copy(sentences[row], values.data_ptr<int64_t>() + row * longest);
  }
  return {values, lengths};
}

class Sentences : public Dataset {
 public:
  Sentences(const std::string& subset, int64_t count, int64_t longest, int64_t symbols)
      : key_(RandomKey(0).child(subset)), ids_(count) {
    std::iota(ids_.begin(), ids_.end(), 0);
    Random random(key_);
    const auto between = [&](int64_t first, int64_t end) {
      return first + static_cast<int64_t>(random.uniform() * static_cast<double>(end - first));
    };
    for (int64_t id = 0; id < count; ++id) {
      Sentence& sentence = sentences_.emplace_back(between(2, longest + 1));
      for (int64_t& symbol : sentence) symbol = between(Dictionary::kSpecials, symbols);
      sizes_.push_back(std::ssize(sentence));
    }
  }

  const std::vector<int64_t>& ids() const override { return ids_; }
  WorkUnit unit() const override { return WorkUnit::tokens(std::string(kSource)); }
  std::span<const int64_t> sizes() const override { return sizes_; }
  std::string describe(int64_t id) const override { return fmt::format("sentence {}", id); }
  uint64_t fingerprint() const override { return key_.child(ids_.size()).bits(); }

  BatchShape shape(std::span<const int64_t> ids) const override {
    return collate(ids, key_, at::kCPU).shape();
  }

  /// Each epoch puts other sentences together.
  std::vector<data::Microbatch> plan_epoch(const EpochRequest& request) const override {
    std::vector<int64_t> order(request.ids.begin(), request.ids.end());
    if (request.shuffled)
      Random(RandomKey(request.seed).child(request.epoch)).shuffle(std::span(order));
    const int64_t size = request.limits.max_utterances.value_or(1);
    std::vector<data::Microbatch> microbatches;
    for (int64_t i = 0; i < std::ssize(order); ++i) {
      if (i % size == 0) microbatches.emplace_back();
      microbatches.back().push_back(order[i]);
    }
    return microbatches;
  }

  Batch collate(std::span<const int64_t> ids, RandomKey /*key*/, at::Device device) const override {
    std::vector<Sentence> sources, targets;
    for (const int64_t id : ids) {
      const Sentence& sentence = sources.emplace_back(sentences_[id]);
      targets.emplace_back(sentence.rbegin(), sentence.rend()).push_back(Dictionary::kEnd);
    }
    Batch batch{.ids = {ids.begin(), ids.end()}};
    batch.streams.emplace(kSource, pad(sources, device));
    batch.streams.emplace(kTarget, pad(targets, device));
    return batch;
  }

 private:
  RandomKey key_;
  std::vector<int64_t> ids_;
  std::vector<int64_t> sizes_;
  std::vector<Sentence> sentences_;
};

class Reversal : public Task {
 public:
  Reversal(int64_t sentences, int64_t longest) : sentences_(sentences), longest_(longest) {
    dictionaries_.emplace(kTarget, Dictionary({"a", "b", "c", "d", "e", "f"}));
  }

  const Dictionaries& dictionaries() const override { return dictionaries_; }

  std::unique_ptr<Dataset> load(const std::string& subset, Purpose purpose,
                                const Model& /*model*/) const override {
    const int64_t count = purpose == Purpose::kTraining ? sentences_ : 12;
    return std::make_unique<Sentences>(subset, count, longest_, dictionary(kTarget).size());
  }

  std::vector<Evaluation> evaluations(const Model& model) const override {
    return {
        greedy_accuracy(require_capability<Reverser>(model, "task reversal"), dictionary(kTarget))};
  }

 private:
  int64_t sentences_;
  int64_t longest_;
  Dictionaries dictionaries_;
};

TaskBuilder declare_reversal(const config::Reader& reader) {
  config::Section task = reader.section("task");
  const auto sentences =
      task.option<int64_t>("sentences", 64, "Sentences to train on.", config::at_least(1));
  const auto longest = task.option<int64_t>("longest", 12, "The most symbols in one.",
                                            config::in_range(2, Reverser::kLongest - 1));
  return [=] { return std::make_unique<Reversal>(sentences, longest); };
}

}  // namespace

void register_task(Catalog& catalog) {
  catalog.tasks.add({"reversal", "Reverse random sentences.", declare_reversal});
}

}  // namespace fairtrain::toy
