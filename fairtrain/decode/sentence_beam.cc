#include "fairtrain/decode/sentence_beam.h"

#include <algorithm>
#include <cmath>

#include "fairtrain/base/error.h"
#include "fairtrain/config/section.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::decode {
namespace {

constexpr int64_t kEndToken = text::Dictionary::kEnd;

}  // namespace

BeamOptions BeamOptions::read(const config::Value& settings) {
  config::Value tree{config::Value::Map()};
  tree.put("generation", settings);
  const config::Reader reader(tree);
  config::Section section = reader.section("generation");
  const BeamOptions options = declare(section);
  reader.finish();
  return options;
}

BeamOptions BeamOptions::declare(config::Section& section) {
  BeamOptions options;
  const auto take = [&](const char* key, auto& value, const char* help, config::Range range = {}) {
    value = section.option(key, value, help, range);
  };
  const config::Range length = config::in_range(0, 1'000'000);
  take("beam", options.beam, "The hypotheses kept for each sentence.", config::in_range(1, 1000));
  take("max_len_a", options.max_len_a, "The most output tokens for each source token.", length);
  take("max_len_b", options.max_len_b, "The most output tokens beside those.", length);
  take("min_len", options.min_len, "The fewest output tokens.", length);
  take("lenpen", options.lenpen, "A score is divided by the length to this power.");
  take("unkpen", options.unkpen, "Subtracted from the score of <unk>.");
  take("temperature", options.temperature, "Logits are divided by this.", config::at_least(1e-6));
  take("unnormalized", options.unnormalized, "Scores are not divided by the length.");
  take("no_repeat_ngram_size", options.no_repeat_ngram_size,
       "No run of so many tokens comes twice.", length);
  return options;
}

int64_t BeamOptions::max_length(int64_t source_length) const {
  return static_cast<int64_t>(max_len_a * static_cast<double>(source_length) +
                              static_cast<double>(max_len_b));
}

SentenceBeam::SentenceBeam(const BeamOptions& options, OutputLimits limits)
    : options_(options),
      limits_(std::move(limits)),
      live_(options.beam, {.score = -INFINITY}),
      parents_(options.beam) {
  live_.front().score = 0;
}

std::optional<int64_t> SentenceBeam::forced_token() const {
  if (step_ >= limits_.max_length) return kEndToken;
  if (step_ < std::ssize(limits_.prefix)) return limits_.prefix[step_];
  return std::nullopt;
}

std::vector<int64_t> SentenceBeam::banned_tokens(int64_t hypothesis) const {
  std::vector<int64_t> banned;
  if (step_ < options_.min_len && !forced_token()) banned.push_back(kEndToken);
  // The end symbol that starts a hypothesis never comes again, so no n-gram with it can repeat.
  const std::vector<int64_t>& tokens = live_[hypothesis].tokens;
  const int64_t context = options_.no_repeat_ngram_size - 1;
  for (int64_t next = context; context >= 0 && next < std::ssize(tokens); ++next) {
    if (std::equal(tokens.end() - context, tokens.end(), tokens.begin() + next - context))
      banned.push_back(tokens[next]);
  }
  return banned;
}

void SentenceBeam::advance(std::span<const Candidate> candidates) {
  ++step_;
  std::vector<ScoredSequence> next;
  parents_.clear();
  for (int64_t rank = 0; rank < std::ssize(candidates) && std::ssize(next) < options_.beam;
       ++rank) {
    const auto& [parent, token, total] = candidates[rank];
    const bool ends = token == kEndToken;
    if (!std::isfinite(total) ||
        (ends && (rank >= options_.beam || std::ssize(finished_) == options_.beam)))
      continue;
    ScoredSequence& longer = (ends ? finished_ : next).emplace_back(live_[parent]);
    longer.tokens.push_back(token);
    longer.token_scores.push_back(total - longer.score);
    longer.score = total;
    if (!ends) {
      parents_.push_back(parent);
    } else if (!options_.unnormalized) {
      longer.score /= static_cast<float>(std::pow(step_, options_.lenpen));
    }
  }
  next.resize(options_.beam, {.score = -INFINITY});
  parents_.resize(options_.beam);
  live_ = std::move(next);
}

bool SentenceBeam::done() const {
  return std::ssize(finished_) == options_.beam || std::isinf(live_.front().score);
}

std::vector<ScoredSequence> SentenceBeam::results() const {
  if (finished_.empty()) return {{{kEndToken}, {-INFINITY}, -INFINITY}};
  std::vector<ScoredSequence> sorted = finished_;
  std::ranges::stable_sort(sorted, std::greater(), &ScoredSequence::score);
  return sorted;
}

}  // namespace fairtrain::decode
