#include "tests/toy/evaluation.h"

#include "fairtrain/text/words.h"
#include "tests/toy/family.h"

namespace fairtrain::toy {
namespace {

/// Gives as many symbols as the source has.
class Greedy : public Generator {
 public:
  Greedy(const Reverser& model, const text::Dictionary& dictionary)
      : model_(model), dictionary_(dictionary) {}

  std::vector<Hypothesis> generate(const Pass& pass, const Outputs& /*outputs*/) const override {
    const Packed encoded = model_.encode(pass);
    const at::Tensor source = pass.joined(kSource).values;
    const int64_t rows = source.size(0), longest = source.size(1);
    const at::Tensor chosen = source.new_zeros(source.sizes());
    for (int64_t place = 0; place < longest; ++place) {
      const Padded so_far{chosen.narrow(1, 0, place + 1), std::vector(rows, place + 1)};
      const at::Tensor logits =
          model_.decode(pass, encoded, so_far).values.view({rows, place + 1, -1});
      chosen.select(1, place).copy_(logits.select(1, place).argmax(1));
    }

    const at::Tensor on_host = chosen.cpu();
    std::vector<Hypothesis> hypotheses;
    for (int64_t row = 0; row < rows; ++row) {
      const std::span symbols(on_host.const_data_ptr<int64_t>() + row * longest,
                              encoded.lengths[row]);
      hypotheses.push_back(
          {{symbols.begin(), symbols.end()}, text::join_symbols(dictionary_, symbols, "none")});
    }
    return hypotheses;
  }

 private:
  const Reverser& model_;
  const text::Dictionary& dictionary_;
};

class Accuracy : public Metric {
 public:
  std::vector<std::string> statistics() const override { return {"right", "generated"}; }
  std::vector<std::string> scores() const override { return {"accuracy"}; }

  void count(const Pass& pass, const std::vector<Hypothesis>& hypotheses,
             Tally& tally) const override {
    const at::Tensor on_host = pass.joined(kTarget).values.cpu();
    const auto targets = on_host.accessor<int64_t, 2>();
    for (int64_t row = 0; row < std::ssize(hypotheses); ++row) {
      const std::vector<int64_t>& symbols = hypotheses[row].symbols;
      for (int64_t i = 0; i < std::ssize(symbols); ++i) {
        tally.add("right", symbols[i] == targets[row][i] ? 1 : 0);
      }
      tally.add("generated", std::ssize(symbols));
    }
  }

  void summarize(const report::Totals& totals, report::Record& record) const override {
    record.add("accuracy", totals["right"] / totals["generated"], 3);
  }
};

}  // namespace

Evaluation greedy_accuracy(const Reverser& model, const text::Dictionary& dictionary) {
  return {std::make_shared<Greedy>(model, dictionary), std::make_shared<Accuracy>()};
}

}  // namespace fairtrain::toy
