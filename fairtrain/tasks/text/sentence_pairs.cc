#include "fairtrain/tasks/text/sentence_pairs.h"

#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/ranges.h>

#include "fairtrain/base/strings.h"
#include "fairtrain/data/numpy_random.h"
#include "fairtrain/tasks/text/text_task.h"

namespace fairtrain::tasks {

Languages Languages::completed_from(const std::filesystem::path& folder) const {
  if (!source.empty() && !target.empty()) return *this;
  std::set<std::string> pairs;
  Languages found;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    const std::vector<std::string_view> parts = split_at(name, '.');
    if (parts.size() < 4 || parts.back() != "idx" || name.starts_with('.')) continue;
    std::vector<std::string_view> both = split_at(parts[parts.size() - 3], '-');
    if (both.size() != 2) continue;
    if (both[1] == source || both[0] == target) std::swap(both[0], both[1]);
    if ((!source.empty() && both[0] != source) || (!target.empty() && both[1] != target)) continue;
    found = {std::string(both[0]), std::string(both[1])};
    pairs.insert(found.source + '-' + found.target);
  }
  if (pairs.size() == 1) return found;
  throw UserError(
      {.what = pairs.empty()
                   ? "no file here has a name like train.en-de.en.idx that tells the languages"
                   : fmt::format("this folder has several pairs of languages: {}",
                                 fmt::join(pairs, ", ")),
       .where = folder.string(),
       .fix = "give --source-lang and --target-lang, and a folder that fairtrain-preprocess wrote "
              "with them. A classifier takes only raw text, through --input"});
}

Dictionaries Languages::read_dictionaries(const std::filesystem::path& folder) const {
  const auto read = [&](const std::string& language) {
    return text::Dictionary::read(folder / fmt::format("dict.{}.txt", language));
  };
  text::Dictionary of_source = read(source), of_target = read(target);
  Dictionaries both;
  if (of_source != of_target) {
    if (of_source.size() + of_target.size() > text::Dictionary::kMostSymbols) {
      throw UserError(
          {fmt::format(
               "the two dictionaries have more than {} symbols, which a checkpoint cannot hold",
               text::Dictionary::kMostSymbols),
           folder.string(), "use subwords, --joined-dictionary, or --nwordssrc and --nwordstgt"});
    }
    both.emplace(kSourceText, std::move(of_source));
  }
  both.emplace(kTarget, std::move(of_target));
  return both;
}

TokenRows::Request SentencePairs::request(const std::string& language, int64_t symbols) const {
  const auto prefixes_of = [this, language](const std::string& name) {
    const auto& [source, target] = settings_.languages;
    return std::vector<std::string>{
        settings_.folder / fmt::format("{}.{}-{}.{}", name, source, target, language),
        settings_.folder / fmt::format("{}.{}-{}.{}", name, target, source, language)};
  };
  return {settings_.subset,
          prefixes_of,
          symbols,
          settings_.training,
          settings_.training ? settings_.primary_repeats : 1,
          settings_.checked_bytes};
}

SentencePairs::SentencePairs(Settings settings, const Dictionaries& dictionaries)
    : settings_(std::move(settings)),
      sources_(request(settings_.languages.source, source_dictionary(dictionaries).size())) {
  const TokenRows::Request targets =
      request(settings_.languages.target, dictionaries.at(std::string(kTarget)).size());
  if (settings_.needs_targets ||
      std::ranges::any_of(targets.prefixes_of(settings_.subset), data::TokenFile::exists)) {
    sources_.require_aligned_with(targets_.emplace(targets));
  }
  std::vector<int64_t> sizes(sources_.size());
  for (int64_t id = 0; id < sources_.size(); ++id)
    sizes[id] = std::max(source_size(id), target_size(id));
  const auto fits = [&](int64_t id) {
    return source_size(id) <= settings_.max_source_positions &&
           target_size(id) <= settings_.max_target_positions;
  };
  keep_rows(std::move(sizes), fits,
            {.subset = settings_.subset,
             .skips = settings_.skips_long,
             .limit = fmt::format("{} source and {} target positions",
                                  settings_.max_source_positions, settings_.max_target_positions),
             .remedy = fmt::format(
                 "{}raise --max-source-positions or --max-target-positions if the model allows",
                 settings_.truncates_source ? "" : "cut the sources with --truncate-source; or ")});
}

int64_t SentencePairs::source_length(int64_t id) const {
  return settings_.truncates_source ? std::min(sources_.length(id), settings_.max_source_positions)
                                    : sources_.length(id);
}

int64_t SentencePairs::source_size(int64_t id) const {
  return settings_.truncates_source
             ? std::min(sources_.length(id) + 1, settings_.max_source_positions)
             : sources_.length(id);
}

TokenRow SentencePairs::source(int64_t id) const {
  TokenRow tokens = sources_.row(id);
  if (std::ssize(tokens) > source_length(id)) {
    tokens.resize(source_length(id));
    tokens.back() = text::Dictionary::kEnd;
  }
  return tokens;
}

std::vector<int64_t> SentencePairs::batching_order(int64_t seed, int64_t /*epoch*/) const {
  std::vector<int64_t> order = data::numpy_permutation(sources_.size(), seed);
  if (settings_.subset == "test") std::iota(order.begin(), order.end(), 0);
  std::vector<std::pair<int32_t, int32_t>> lengths(order.size());
  for (int64_t id = 0; id < sources_.size(); ++id) lengths[id] = {source_size(id), target_size(id)};
  std::ranges::stable_sort(order, {}, [&](int64_t id) { return lengths[id]; });
  return order;
}

BatchShape SentencePairs::shape(std::span<const int64_t> ids) const {
  std::vector<int64_t> sources, targets;
  for (const int64_t id : ids) {
    sources.push_back(source_length(id));
    targets.push_back(target_size(id));
  }
  return {{{std::string(kSourceText), Lengths::of(sources)},
           {std::string(kTarget), Lengths::of(targets)}}};
}

Batch SentencePairs::collate(std::span<const int64_t> ids, RandomKey /*key*/,
                             at::Device device) const {
  Batch batch{.ids = {ids.begin(), ids.end()}};
  std::ranges::stable_sort(batch.ids, std::greater(),
                           [&](int64_t id) { return source_length(id); });
  std::vector<TokenRow> sources, targets;
  for (const int64_t id : batch.ids) {
    sources.push_back(source(id));
    if (targets_) targets.push_back(target(id));
  }
  batch.streams.emplace(kSourceText, pad_tokens(sources, device));
  if (targets_) batch.streams.emplace(kTarget, pad_tokens(targets, device));
  return batch;
}

uint64_t SentencePairs::label_digest(int64_t id) const {
  RandomKey key(0);
  for (const int64_t token : target(id)) key = key.child(token);
  return key.bits();
}

uint64_t SentencePairs::fingerprint() const {
  return RandomKey(sources_.digest()).child(targets_ ? targets_->digest() : 0).bits();
}

}  // namespace fairtrain::tasks
