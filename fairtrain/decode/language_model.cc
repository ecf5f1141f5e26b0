#include "fairtrain/decode/language_model.h"

#include <bit>
#include <fstream>

#include "fairtrain/base/error.h"
#include "fairtrain/base/pulse.h"

#ifdef FAIRTRAIN_WITH_KENLM
#include <lm/enumerate_vocab.hh>
#include <lm/model.hh>
#endif

namespace fairtrain::decode {
namespace {

class NoModel : public LanguageModel {
 public:
  const std::vector<std::string>& vocabulary() const override { return words_; }
  WordId find(std::string_view /*word*/) const override { return kUnknown; }
  Context sentence_start() const override { return {}; }
  float score(Context& /*context*/, WordId /*word*/) const override { return 0; }
  float score_sentence_end(Context /*context*/) const override { return 0; }
  float score_alone(WordId /*word*/) const override { return 0; }

 private:
  std::vector<std::string> words_;
};

#ifdef FAIRTRAIN_WITH_KENLM

class KenModel : public LanguageModel, private lm::EnumerateVocab {
 public:
  explicit KenModel(const std::filesystem::path& file) {
    lm::ngram::Config config;
    config.messages = nullptr;
    config.enumerate_vocab = this;
    // IRSTLM rounds some probabilities up past 1.
    config.positive_log_probability = lm::SILENT;
    model_.reset(lm::ngram::LoadVirtual(file.c_str(), config));
  }

  const std::vector<std::string>& vocabulary() const override { return words_; }

  WordId find(std::string_view word) const override {
    return model_->BaseVocabulary().Index(StringPiece(word.data(), word.size()));
  }

  Context sentence_start() const override { return context_at(model_->BeginSentenceMemory()); }

  float score(Context& context, WordId word) const override {
    const auto before = std::bit_cast<lm::ngram::State>(context);
    lm::ngram::State after{};
    const float log10 = model_->BaseScore(&before, word, &after);
    context = context_at(&after);
    return log10;
  }

  float score_sentence_end(Context context) const override {
    return score(context, model_->BaseVocabulary().EndSentence());
  }

  float score_alone(WordId word) const override {
    Context context = context_at(model_->NullContextMemory());
    return score(context, word);
  }

 private:
  static Context context_at(const void* state) {
    return std::bit_cast<Context>(*static_cast<const lm::ngram::State*>(state));
  }

  void Add(lm::WordIndex /*index*/, const StringPiece& piece) override {
    const std::string_view word(piece.data(), piece.size());
    if (word != "<s>" && word != "</s>" && word != "<unk>") words_.emplace_back(word);
  }

  std::vector<std::string> words_;
  std::unique_ptr<lm::base::Model> model_;
};

/// KenLM's message, less the line that names its own source file.
std::string reason_of(const std::exception& error) {
  constexpr size_t kMostLetters = 300;
  std::string text = error.what();
  if (text.find(" threw ") < text.find('\n')) text.erase(0, text.find('\n') + 1);
  text.resize(std::min(text.size(), kMostLetters));
  // It quotes the offending line, which may be anything.
  for (char& letter : text) {
    if (letter < ' ' || letter > '~') letter = ' ';
  }
  return text;
}

std::unique_ptr<LanguageModel> read_with_kenlm(const std::filesystem::path& file) {
  try {
    return std::make_unique<KenModel>(file);
  } catch (const util::Exception& error) {
    throw UserError({.what = "KenLM cannot read the language model: " + reason_of(error),
                     .where = file.string(),
                     .fix = "name an ARPA file or a KenLM binary, of order 2 to 6; "
                            "docs/decoding.md shows how to make one"});
  }
}

#else

std::unique_ptr<LanguageModel> read_with_kenlm(const std::filesystem::path& file) {
  throw UserError({.what = "this fairtrain was built without KenLM, so it reads no language model",
                   .where = file.string(),
                   .fix = "build it with 'make', or give CMake -DKENLM=DIR with KenLM's sources"});
}

#endif

}  // namespace

std::unique_ptr<LanguageModel> LanguageModel::read(const std::filesystem::path& file) {
  if (std::ifstream(file).peek() == std::ifstream::traits_type::eof()) {
    throw UserError({.what = "the language model is missing, empty or unreadable",
                     .where = file.string(),
                     .fix = "check the path and its permissions"});
  }
  const pulse::LongCall loading;
  return read_with_kenlm(file);
}

std::unique_ptr<LanguageModel> LanguageModel::none() { return std::make_unique<NoModel>(); }

}  // namespace fairtrain::decode
