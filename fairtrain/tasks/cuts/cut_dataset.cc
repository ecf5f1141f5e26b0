#include "fairtrain/tasks/cuts/cut_dataset.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
#include <numeric>

#include "fairtrain/base/log.h"
#include "fairtrain/data/cuts/duration_buckets.h"
#include "fairtrain/data/cuts/spec_augment.h"
#include "fairtrain/data/parallel.h"
#include "fairtrain/data/transcripts.h"
#include "fairtrain/tasks/audio/audio_task.h"
#include "fairtrain/tasks/audio/waveforms.h"
#include "fairtrain/tasks/cuts/filter_bank_batch.h"

namespace fairtrain::tasks {
namespace {

using audio::KaldiFilterBank;

enum class CutVerdict : uint8_t { kKept, kNoText, kShort, kLong, kDense };

bool is_lhotses(const std::filesystem::path& manifest) { return manifest.extension() != ".tsv"; }

void report_unknown_tokens(int64_t unknown, int64_t all, const std::string& example) {
  constexpr double kMostShare = 0.1;
  if (unknown == 0) return;
  const std::string what =
      fmt::format("{} of {} tokens are unknown to the SentencePiece model", unknown, all);
  if (unknown <= kMostShare * all) return log::notice("{}, as at {}", what, example);
  throw UserError({what, example,
                   "name the --bpe-model that was trained on this text, in the same letter case"});
}

}  // namespace

CutDataset::CutDataset(const std::string& subset, Task::Purpose purpose, CutOptions options,
                       text::PieceModel pieces, const text::Dictionary& tokens,
                       const Transducer& model)
    : options_(std::move(options)),
      training_(purpose == Task::Purpose::kTraining),
      pieces_(std::move(pieces)),
      tokens_(tokens),
      model_(model) {
  const std::vector<std::filesystem::path> files =
      options_.manifests_of(subset, training_ ? "--train-subset" : "--valid-subset");
  if (training_ && options_.mixes_noise.value_or(is_lhotses(files.front()))) {
    const auto noises = data::find_cut_list(options_.folder, options_.noise_manifest);
    if (!noises) {
      throw UserError(
          {fmt::format("there is no manifest of noises called '{}'", options_.noise_manifest),
           options_.folder.string(), "name one with --noise-subset, or add --enable-musan 0"});
    }
    noise_.emplace(*noises, options_.from_audio, options_.skip_unreadable);
  }
  for (const std::filesystem::path& file : files) add_manifest(file);
  if (ids_.empty()) {
    throw UserError({fmt::format("none of the {} cuts of '{}' is usable", frames_.size(), subset),
                     files.front().string(),
                     "the lines above say why; --shortest-cut and --longest-cut set the limits"});
  }
  try_reading();
}

void CutDataset::add_manifest(const std::filesystem::path& file) {
  const data::CutList& list = *lists_.emplace_back(
      data::CutList::read(file, /*transcribed=*/true, options_.skip_unreadable));
  const int64_t first = first_ids_.emplace_back(std::ssize(frames_)), end = first + list.size();
  frames_.resize(end);
  samples_.resize(end);
  token_counts_.resize(end);
  label_hashes_.resize(end);

  const double shortest = options_.shortest_seconds.value_or(is_lhotses(file) ? 1 : 0);
  const double longest = options_.longest_seconds.value_or(is_lhotses(file) ? 20 : INFINITY);
  const Transducer::Format format = model_.format();
  const auto judge = [&](const data::Cut& cut, const std::vector<int32_t>& symbols) {
    // icefall leaves two frames to spare.
    constexpr int64_t kSpareFrames = 2;
    const double seconds = 1.0 * cut.samples / KaldiFilterBank::kSampleRate;
    const int64_t frames = model_.output_frames(cut.frames);
    if (!cut.text) return CutVerdict::kNoText;
    if (!training_) return CutVerdict::kKept;
    if (seconds < shortest) return CutVerdict::kShort;
    if (seconds > longest) return CutVerdict::kLong;
    const bool fits = std::ssize(symbols) + kSpareFrames <= frames &&
                      (!format.has_ctc || data::frames_needed(symbols) <= frames);
    return fits ? CutVerdict::kKept : CutVerdict::kDense;
  };

  std::vector<CutVerdict> verdicts(list.size());
  std::vector<int32_t> unknown(list.size());
  list.for_each([&](const data::Cut& cut, int64_t row) {
    const std::vector<int32_t> symbols = encode(cut);
    verdicts[row] = judge(cut, symbols);
    unknown[row] = static_cast<int32_t>(std::ranges::count(symbols, tokens_.specials().unknown));
    frames_[first + row] = std::max(cut.frames, format.fewest_frames);
    samples_[first + row] = std::max(cut.samples, format.fewest_frames * KaldiFilterBank::kHop);
    token_counts_[first + row] = static_cast<int32_t>(symbols.size());
    label_hashes_[first + row] = RandomKey(0).child(cut.text.value_or("")).bits();
  });

  for (const auto& [verdict, reason] :
       {std::pair<CutVerdict, std::string>{CutVerdict::kNoText, "have no transcript"},
        {CutVerdict::kShort, fmt::format("are shorter than --shortest-cut, {:g} s", shortest)},
        {CutVerdict::kLong, fmt::format("are longer than --longest-cut, {:g} s", longest)},
        {CutVerdict::kDense, "have too many tokens for their frames"}}) {
    const auto found = std::ranges::find(verdicts, verdict);
    if (found == verdicts.end()) continue;
    log::notice("skipped {} of {} cuts, which {}; the first is {}",
                std::ranges::count(verdicts, verdict), list.size(), reason,
                describe(first + (found - verdicts.begin())));
  }
  report_unknown_tokens(std::reduce(unknown.begin(), unknown.end(), int64_t{0}),
                        std::reduce(token_counts_.begin() + first, token_counts_.end(), int64_t{0}),
                        list.where(std::ranges::max_element(unknown) - unknown.begin()));
  for (int64_t row = 0; row < list.size(); ++row) {
    if (verdicts[row] == CutVerdict::kKept) ids_.push_back(first + row);
  }
}

void CutDataset::try_reading() const {
  constexpr int64_t kMostTried = 200;
  const int64_t tried = std::min(std::ssize(ids_), kMostTried);
  data::visit_in_parallel(tried, [&](int64_t number) {
    const int64_t id = ids_[(number + 1) * ids_.size() / tried - 1];
    const auto [list, row] = locate(id);
    read(list.at(row), id);
  });
}

CutDataset::Place CutDataset::locate(int64_t id) const {
  const int64_t index = std::ranges::upper_bound(first_ids_, id) - first_ids_.begin() - 1;
  return {*lists_[index], id - first_ids_[index]};
}

std::vector<int32_t> CutDataset::encode(const data::Cut& cut) const {
  std::vector<int32_t> symbols;
  // A transcript may spell out "<blk>", which no path of a lattice can emit.
  for (const int64_t symbol : tokens_.encode(pieces_.split(cut.text.value_or("")))) {
    symbols.push_back(static_cast<int32_t>(symbol != 0 ? symbol : tokens_.specials().unknown));
  }
  return symbols;
}

std::optional<data::FilterBanks> CutDataset::read(const data::Cut& cut, int64_t id) const {
  const auto [list, row] = locate(id);
  try {
    data::FilterBanks values = list.filter_banks(cut, row, options_.from_audio);
    values.resize(frames_[id] * KaldiFilterBank::kBins, KaldiFilterBank::kSilence);
    return values;
  } catch (const UserError& error) {
    if (!options_.skip_unreadable) throw;
    notices_.mention_once(id, list.where(row), "skipped, since " + error.problems().front().what);
    return std::nullopt;
  }
}

WorkUnit CutDataset::unit() const {
  WorkUnit unit = audio_seconds(KaldiFilterBank::kSampleRate / KaldiFilterBank::kHop);
  unit.stream = kFilterBanks;
  unit.elements = "frames";
  unit.rows = "cuts";
  return unit;
}

BatchShape CutDataset::shape(std::span<const int64_t> ids) const {
  BatchShape shape = Dataset::shape(ids);
  std::vector<int64_t> counts;
  for (const int64_t id : ids) counts.push_back(token_counts_[id]);
  shape.streams.emplace(kTarget, Lengths::of(std::move(counts)));
  return shape;
}

std::vector<data::Microbatch> CutDataset::plan_epoch(const EpochRequest& request) const {
  data::BatchLimits limits = request.limits;
  if (limits.max_samples)
    limits.max_samples =
        std::min(*limits.max_samples, INT64_MAX / KaldiFilterBank::kHop) * KaldiFilterBank::kHop;
  const RandomKey key = RandomKey(request.seed).child("epochs").child(request.epoch);
  if (!training_) return data::plan_microbatches(request.ids, samples_, limits, key);

  std::vector<int64_t> order(request.ids.begin(), request.ids.end());
  if (request.shuffled && options_.shuffle) Random(key.child("cuts")).shuffle(std::span(order));
  if (!options_.in_buckets) return data::batch_by_size(order, samples_, limits);
  std::vector<data::Microbatch> microbatches =
      data::batch_in_buckets(order, samples_, limits, options_.buckets);
  if (options_.drop_last && std::ssize(microbatches) > options_.buckets) microbatches.pop_back();
  // Also without task.shuffle each batch comes from a random bucket.
  if (request.shuffled)
    Random(options_.shuffle ? key : RandomKey(request.seed)).shuffle(std::span(microbatches));
  return microbatches;
}

Batch CutDataset::collate(std::span<const int64_t> ids, RandomKey key, at::Device device) const {
  std::vector<int64_t> order(ids.begin(), ids.end());
  std::ranges::stable_sort(order, std::greater(), [&](int64_t id) { return samples_[id]; });
  Batch batch;
  std::vector<data::FilterBanks> rows;
  std::vector<std::vector<int32_t>> targets;
  std::vector<int64_t> lengths;
  for (const int64_t id : order) {
    const auto [list, row] = locate(id);
    const data::Cut cut = list.at(row);
    std::optional<data::FilterBanks> values = read(cut, id);
    if (!values) continue;
    batch.ids.push_back(id);
    rows.push_back(std::move(*values));
    targets.push_back(encode(cut));
    lengths.push_back(frames_[id]);
  }
  if (batch.ids.empty()) return batch;

  const int64_t longest = std::ranges::max(lengths);
  for (size_t i = 0; training_ && i < rows.size(); ++i) {
    const RandomKey own = key.child(batch.ids[i]);
    try {
      if (noise_) noise_->mix_into(rows[i], longest, own.child("noise"));
    } catch (const UserError& error) {
      if (!options_.skip_unreadable) throw;
      const Problem& problem = error.problems().front();
      notices_.mention_once(batch.ids[i], problem.where,
                            "a cut goes without noise, since " + problem.what);
    }
    rows[i].resize(longest * KaldiFilterBank::kBins, KaldiFilterBank::kSilence);
    if (options_.spec_augment)
      data::spec_augment(rows[i], lengths[i], options_.time_warp, own.child("masks"));
  }
  batch.streams.emplace(kFilterBanks, Padded{pad_filter_banks(rows, device).values, lengths});
  batch.streams.emplace(kTarget, pad_labels(targets, device, tokens_.specials().pad));
  return batch;
}

std::string CutDataset::describe(int64_t id) const {
  const auto [list, row] = locate(id);
  return fmt::format("{} ({})", list.at(row).id, list.where(row));
}

uint64_t CutDataset::fingerprint() const {
  RandomKey digest(0);
  for (const int64_t id : ids_) digest = digest.child(samples_[id]).child(label_hashes_[id]);
  return digest.bits();
}

}  // namespace fairtrain::tasks
