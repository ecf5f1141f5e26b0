#include "fairtrain/tasks/text/validation_bleu.h"

#include "fairtrain/capabilities/text_model.h"
#include "fairtrain/core/tally.h"
#include "fairtrain/search/beam_search.h"
#include "fairtrain/text/bleu.h"
#include "fairtrain/text/moses.h"
#include "fairtrain/text/words.h"

namespace fairtrain::tasks {
namespace {

/// Calls `visit` with the name of each of BLEU's statistics, and its place in `counts`.
template <class Visit>
void for_each_bleu_count(text::BleuCounts& counts, const Visit& visit) {
  visit("bleu_sys_len", counts.hypothesis_words);
  visit("bleu_ref_len", counts.reference_words);
  for (size_t n = 0; n < text::BleuCounts::kOrders; ++n) {
    visit(fmt::format("bleu_counts_{}", n), counts.matches[n]);
    visit(fmt::format("bleu_totals_{}", n), counts.totals[n]);
  }
}

class BleuEvaluation : public Generator, public Metric {
 public:
  BleuEvaluation(ValidationBleu options, const SequenceGenerator& model,
                 const text::Dictionary& dictionary)
      : options_(std::move(options)), model_(model), dictionary_(dictionary) {}

  std::vector<Hypothesis> generate(const Pass& pass, const Outputs& /*outputs*/) const override {
    std::vector<Hypothesis> best;
    for (const auto& found : search::beam_search({&model_}, pass, options_.search)) {
      best.push_back({found.front().tokens, spell(found.front().tokens, "UNKNOWNTOKENINHYP")});
    }
    return best;
  }

  std::vector<std::string> statistics() const override {
    std::vector<std::string> names;
    text::BleuCounts unused;
    for_each_bleu_count(unused,
                        [&](const std::string& name, int64_t /*count*/) { names.push_back(name); });
    return names;
  }

  void count(const Pass& pass, const std::vector<Hypothesis>& hypotheses,
             Tally& tally) const override {
    const auto tokenizer =
        options_.tokenized ? text::BleuTokenizer::kNone : text::BleuTokenizer::k13a;
    const Padded targets = pass.joined(kTarget);
    const at::Tensor on_host = targets.values.cpu().contiguous();
    text::BleuCounts counts;
    for (int64_t row = 0; row < std::ssize(hypotheses); ++row) {
      const std::span tokens(on_host.const_data_ptr<int64_t>() + row * on_host.size(1),
                             targets.lengths[row]);
      const std::string reference = spell(tokens, "UNKNOWNTOKENINREF");
      counts.add(text::bleu_words(hypotheses[row].text, tokenizer),
                 text::bleu_words(reference, tokenizer));
      if (options_.prints_samples && row == 0) tally.add_example({reference, hypotheses[row].text});
    }
    for_each_bleu_count(counts, [&](const std::string& name, int64_t count) {
      tally.add(name, static_cast<double>(count));
    });
  }

  void summarize(const report::Totals& totals, report::Record& record) const override {
    text::BleuCounts counts;
    for_each_bleu_count(counts, [&](const std::string& name, int64_t& count) {
      count = static_cast<int64_t>(totals[name]);
    });
    record.add("bleu", counts.score(), 2);
  }

  std::vector<std::string> scores() const override { return {"bleu"}; }

 private:
  std::string spell(std::span<const int64_t> tokens, std::string_view unknown) const {
    const std::string words =
        text::join_symbols(dictionary_, tokens, options_.post_process, unknown);
    return options_.moses_language ? text::detokenize_moses(words, *options_.moses_language)
                                   : words;
  }

  ValidationBleu options_;
  const SequenceGenerator& model_;
  const text::Dictionary& dictionary_;
};

/// Declares an option that holds a JSON object as text, and hands that object to `take`.
void declare_json(config::Section& task, const char* key, const char* help,
                  const std::function<void(const config::Value&)>& take) {
  const auto text = task.option<std::string>(key, "{}", help);
  try {
    const config::Value object = config::parse_yaml(text, task.path(key));
    if (object.get<config::Value::Map>() == nullptr)
      throw UserError({.what = "it is not a JSON object"});
    take(object);
  } catch (const UserError& error) {
    task.require(false, key,
                 fmt::format("{} is wrong: {}", task.path(key), error.problems().front().what),
                 help);
  }
}

}  // namespace

std::optional<ValidationBleu> ValidationBleu::declare(config::Section& task) {
  const bool wanted =
      task.option("eval_bleu", false, "Decode in validation, and log sacreBLEU's score as bleu.");
  ValidationBleu options;
  declare_json(
      task, "eval_bleu_args",
      R"(Options of fairtrain-generate's search as JSON, such as {"beam": 5, "max_len_a": 1.2, "max_len_b": 10}.)",
      [&](const config::Value& object) { options.search = decode::BeamOptions::read(object); });
  options.post_process =
      task.choice("eval_bleu_remove_bpe", "none", text::post_process_names(),
                  "How subwords join into words. The flag alone stands for '@@ '.");
  const bool moses = task.choice("eval_bleu_detok", "space", {"space", "moses"},
                                 "With moses, undo Moses' tokenizer before scoring.") == "moses";
  declare_json(task, "eval_bleu_detok_args",
               R"(Moses' language as JSON, such as {"target_lang": "fr"}; by default English.)",
               [&](const config::Value& object) {
                 const config::Value* language = object.child("target_lang");
                 if (moses)
                   options.moses_language = language != nullptr ? to_text(*language) : "en";
               });
  options.tokenized = task.option("eval_tokenized_bleu", false,
                                  "Score the words as they are, without sacreBLEU's tokenizer.");
  options.prints_samples = task.incidental().option("eval_bleu_print_samples", false,
                                                    "Log a few hypotheses with their references.");
  return wanted ? std::optional(options) : std::nullopt;
}

Evaluation ValidationBleu::evaluation(const SequenceGenerator& model,
                                      const text::Dictionary& dictionary) const {
  const auto both = std::make_shared<const BleuEvaluation>(*this, model, dictionary);
  return {both, both};
}

}  // namespace fairtrain::tasks
