#include "fairtrain/tasks/text/masked_blocks.h"

#include <algorithm>
#include <numeric>

#include "fairtrain/capabilities/text_model.h"
#include "fairtrain/capabilities/token_predictor.h"
#include "fairtrain/data/numpy_random.h"

namespace fairtrain::tasks {

MaskedBlocks::MaskedBlocks(TokenRows lines, const Settings& settings,
                           const text::Dictionary& dictionary)
    : lines_(std::move(lines)),
      line_starts_(lines_.size()),
      masking_(settings.masking),
      symbols_(dictionary.size()),
      mask_(dictionary.find(text::Dictionary::kMaskSymbol).value()) {
  for (int64_t line = 0; line < lines_.size(); ++line) line_starts_[line] = lines_.length(line);
  blocks_ =
      data::cut_token_blocks(line_starts_, settings.tokens_per_sample - 1, settings.break_mode);
  std::exclusive_scan(line_starts_.begin(), line_starts_.end(), line_starts_.begin(), int64_t{0});
  std::vector<int64_t> sizes;
  for (const auto& [begin, end] : blocks_) sizes.push_back(1 + end - begin);
  keep_rows(
      std::move(sizes), [&](int64_t id) { return sizes_[id] <= settings.max_positions; },
      {settings.subset, settings.skips_long, fmt::format("{} positions", settings.max_positions),
       "use --sample-break-mode none, with --tokens-per-sample no more than that"});
}

int64_t MaskedBlocks::line_at(int64_t token) const {
  return std::ranges::upper_bound(line_starts_, token) - line_starts_.begin() - 1;
}

TokenRow MaskedBlocks::block(int64_t id) const {
  const auto [begin, end] = blocks_[id];
  TokenRow tokens = {text::Dictionary::kBegin};
  for (int64_t line = line_at(begin); line < lines_.size() && line_starts_[line] < end; ++line) {
    const TokenRow whole = lines_.row(line);
    const int64_t start = line_starts_[line];
    tokens.insert(tokens.end(), whole.begin() + std::max<int64_t>(begin - start, 0),
                  whole.begin() + std::min(end - start, std::ssize(whole)));
  }
  return tokens;
}

std::vector<int64_t> MaskedBlocks::batching_order(int64_t seed, int64_t /*epoch*/) const {
  std::vector<int64_t> order = data::order_by_numpy_permutation(std::ssize(sizes_), seed);
  std::ranges::stable_sort(order, {}, [&](int64_t id) { return sizes_[id]; });
  return order;
}

Batch MaskedBlocks::collate(std::span<const int64_t> ids, RandomKey key, at::Device device) const {
  constexpr int64_t kSpecials = text::Dictionary::kSpecials;
  std::vector<TokenRow> sources, places, targets;
  for (const int64_t id : ids) {
    Random random(key.child(id));
    TokenRow& tokens = sources.emplace_back(block(id));
    TokenRow& chosen = places.emplace_back(tokens.size());
    std::iota(chosen.begin(), chosen.end(), 0);
    random.shuffle(std::span(chosen));
    chosen.resize(static_cast<size_t>(masking_.probability * static_cast<double>(tokens.size()) +
                                      random.uniform()));
    std::ranges::sort(chosen);
    TokenRow& hidden = targets.emplace_back();
    for (const int64_t place : chosen) {
      hidden.push_back(tokens[place]);
      const double fate = random.uniform() - masking_.left_unmasked;
      if (fate < 0) continue;
      tokens[place] =
          fate < masking_.made_random ? kSpecials + random.below(symbols_ - kSpecials) : mask_;
    }
  }
  Batch batch{.ids = {ids.begin(), ids.end()}};
  batch.streams.emplace(kSourceText, pad_tokens(sources, device));
  batch.streams.emplace(kMaskedPlaces, pad_tokens(places, device));
  batch.streams.emplace(kTarget, pad_tokens(targets, device));
  return batch;
}

}  // namespace fairtrain::tasks
