#include "fairtrain/models/transformer/convert/generation.h"

#include <algorithm>
#include <array>

#include "fairtrain/decode/sentence_beam.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::transformer {
namespace {

struct GenerationKey {
  const char* theirs;
  const char* ours;
  int64_t uncounted;  ///< The first and the end symbol, which transformers' lengths include.
};

constexpr auto kGenerationKeys =
    std::to_array<GenerationKey>({{"num_beams", "beam", 0},
                                  {"length_penalty", "lenpen", 0},
                                  {"no_repeat_ngram_size", "no_repeat_ngram_size", 0},
                                  {"max_length", "max_len_b", 2},
                                  {"min_length", "min_len", 1}});

config::Value shifted_length(const config::Value& value, int64_t by) {
  const auto* count = value.get<int64_t>();
  return count == nullptr || by == 0 ? value : config::Value(std::max<int64_t>(*count + by, 0));
}

}  // namespace

void apply_generation_config(const config::Value& settings, TextFormat& format) {
  using config::Value;
  constexpr int64_t kBegin = text::Dictionary::kBegin;
  format.generation = Value(Value::Map());
  const auto take = [&](const GenerationKey& key) {
    const Value* given = settings.child(key.theirs);
    if (given != nullptr && !given->is_null())
      format.generation.put(key.ours, shifted_length(*given, -key.uncounted));
  };
  for (const GenerationKey& key : kGenerationKeys) take(key);
  // Where a model has these lengths, they win over the others.
  for (const GenerationKey& key :
       {GenerationKey{"max_new_tokens", "max_len_b", 1}, {"min_new_tokens", "min_len", 0}})
    take(key);
  const auto is = [&](const char* key, const Value& value) {
    return settings.child(key) != nullptr && *settings.child(key) == value;
  };
  format.first_token = kBegin;
  format.forces_first_token = is("forced_bos_token_id", Value(kBegin)) ||
                              is("force_bos_token_to_be_generated", Value(true));
}

config::Value generation_config_of(const TextFormat& format) {
  using config::Value;
  using text::Dictionary;
  const decode::BeamOptions defaults;
  Value settings{Value::Map{{"bos_token_id", Value(Dictionary::kBegin)},
                            {"pad_token_id", Value(Dictionary::kPad)},
                            {"eos_token_id", Value(Dictionary::kEnd)},
                            {"decoder_start_token_id", Value(Dictionary::kEnd)},
                            {"forced_eos_token_id", Value(Dictionary::kEnd)},
                            {"num_beams", Value(defaults.beam)},
                            {"max_length", Value(defaults.max_len_b + 2)}}};
  for (const GenerationKey& key : kGenerationKeys) {
    if (const Value* given = format.generation.child(key.ours))
      settings.put(key.theirs, shifted_length(*given, key.uncounted));
  }
  // Like fairseq, stop once a beam's worth of hypotheses have finished.
  if (*settings.child("num_beams") != Value(int64_t{1}))
    settings.put("early_stopping", Value(true));
  if (format.forces_first_token) settings.put("forced_bos_token_id", Value(Dictionary::kBegin));
  return settings;
}

}  // namespace fairtrain::transformer
