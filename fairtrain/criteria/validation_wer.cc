#include "fairtrain/criteria/validation_wer.h"

#include "fairtrain/criteria/error_rates.h"
#include "fairtrain/search/beam_search.h"
#include "fairtrain/text/words.h"

namespace fairtrain::criteria {
namespace {

class BeamTranscripts : public Generator {
 public:
  BeamTranscripts(const ValidationWer& options, const SequenceGenerator& model,
                  const text::Dictionary& dictionary)
      : search_(options.search),
        post_process_(options.joining(dictionary)),
        model_(model),
        dictionary_(dictionary) {
    search_.beam = std::min(search_.beam, dictionary.size() - 1);
  }

  std::vector<Hypothesis> generate(const Pass& pass, const Outputs& /*outputs*/) const override {
    std::vector<Hypothesis> best;
    for (const auto& found : search::beam_search({&model_}, pass, search_)) {
      const std::vector<int64_t> symbols(found.front().tokens.begin(),
                                         found.front().tokens.end() - 1);
      best.push_back({symbols, text::join_symbols(dictionary_, symbols, post_process_)});
    }
    return best;
  }

 private:
  decode::BeamOptions search_;
  std::string post_process_;
  const SequenceGenerator& model_;
  const text::Dictionary& dictionary_;
};

}  // namespace

ValidationWer ValidationWer::declare(const config::Reader& reader) {
  config::Section task = reader.section("task");
  config::Section search = task.child("eval_wer_config");
  return {task.option("eval_wer", false, "Decode in validation, and log wer and uer."),
          decode::BeamOptions::declare(search),
          task.choice("eval_wer_post_process", "letter", text::post_process_names(),
                      "How symbols join into words. One that finds no word boundary is replaced.")};
}

std::string ValidationWer::joining(const text::Dictionary& dictionary) const {
  const std::string_view better = text::better_post_process(dictionary, post_process);
  return better.empty() ? post_process : std::string(better);
}

std::vector<Evaluation> ValidationWer::evaluations(const SequenceGenerator& model,
                                                   const Dictionaries& dictionaries) const {
  if (!wanted) return {};
  const text::Dictionary& dictionary = dictionaries.find(kTarget)->second;
  return {
      {std::make_shared<BeamTranscripts>(*this, model, dictionary),
       std::make_shared<ErrorRates>(std::string(kTarget), "", dictionary, joining(dictionary))}};
}

}  // namespace fairtrain::criteria
