#include "fairtrain/tasks/text/labelled_sentences.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "fairtrain/base/files.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/capabilities/sentence_classifier.h"
#include "fairtrain/core/upload.h"
#include "fairtrain/data/numpy_random.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::tasks {

LabelledSentences::LabelledSentences(Settings settings, const Dictionaries& dictionaries)
    : settings_(std::move(settings)),
      label_width_(settings_.head.regression ? settings_.head.classes : 1) {
  const int64_t symbols = source_dictionary(dictionaries).size();
  inputs_.push_back(read_rows("input0", symbols));
  if (std::filesystem::exists(settings_.folder / "input1")) {
    inputs_.push_back(read_rows("input1", symbols));
    inputs_.front().require_aligned_with(inputs_.back());
  }
  if (settings_.head.regression) {
    read_numbers();
  } else {
    read_classes(dictionaries.at(std::string(kLabel)));
  }
  const int64_t limit = settings_.format.max_source_positions;
  std::vector<int64_t> sizes(inputs_.front().size());
  for (int64_t id = 0; id < std::ssize(sizes); ++id) {
    for (size_t input = 0; input < inputs_.size(); ++input)
      sizes[id] += inputs_[input].length(id) + (token_before(input) ? 1 : 0);
    if (settings_.shortening != Shortening::kNone) sizes[id] = std::min(sizes[id], limit);
  }
  keep_rows(std::move(sizes), [&](int64_t id) { return sizes_[id] <= limit; },
            {settings_.subset, settings_.skips_long, fmt::format("{} positions", limit),
             "cut them, with --shorten-method truncate"});
}

TokenRows LabelledSentences::read_rows(const char* part, int64_t symbols) const {
  const auto prefixes_of = [&](const std::string& name) {
    return std::vector<std::string>{settings_.folder / part / name};
  };
  return TokenRows({settings_.subset, prefixes_of, symbols, settings_.training});
}

void LabelledSentences::read_classes(const text::Dictionary& labels) {
  const TokenRows rows = read_rows("label", labels.size());
  inputs_.front().require_aligned_with(rows);
  for (int64_t id = 0; id < rows.size(); ++id) {
    const TokenRow row = rows.row(id);
    const int64_t label = row.front() - text::Dictionary::kSpecials;
    if (row.size() != 2) {
      throw UserError({fmt::format("a label must be one word, and this one has {}", row.size() - 1),
                       rows.describe(id),
                       "join a label's words with underscores, and binarize the labels again"});
    }
    if (label < 0) {
      throw UserError(
          {"this label is not in the labels' dictionary", rows.describe(id),
           "binarize all the subsets' labels with one dictionary that lists every label"});
    }
    if (label >= settings_.head.classes) {
      const auto is_label = [](const std::string& symbol) {
        return !symbol.starts_with("madeupword");
      };
      throw UserError(
          {fmt::format("the label '{}' is class {}, but task.num_classes is {}",
                       labels.symbols()[row.front()], label + 1, settings_.head.classes),
           rows.describe(id),
           fmt::format("set --num-classes {}", std::ranges::count_if(labels.symbols(), is_label) -
                                                   text::Dictionary::kSpecials)});
    }
    labels_.push_back(static_cast<float>(label));
  }
}

void LabelledSentences::read_numbers() {
  const std::filesystem::path file = settings_.folder / "label" / (settings_.subset + ".label");
  if (!is_file(file))
    throw UserError({"a regression's labels do not exist", file.string(),
                     "put them there as text, a line for each sentence; they are not binarized"});
  for_each_line(file, [&](std::string_view line, int64_t number) {
    const std::vector<std::string_view> fields = text::split_fields(line);
    if (fields.empty()) return;
    if (std::ssize(fields) != label_width_ ||
        !std::ranges::all_of(fields, [](auto field) { return parse_finite(field).has_value(); })) {
      throw UserError({fmt::format("expected {} number{}, found '{}'", label_width_,
                                   label_width_ == 1 ? "" : "s", shortened(line)),
                       fmt::format("{}:{}", file.string(), number),
                       "write task.num_classes numbers on each line, like 0.75"});
    }
    for (const std::string_view field : fields)
      labels_.push_back(static_cast<float>(*parse_finite(field)));
  });
  if (std::ssize(labels_) == inputs_.front().size() * label_width_) return;
  throw UserError({fmt::format("{} sentences but {} lines of numbers", inputs_.front().size(),
                               std::ssize(labels_) / label_width_),
                   file.string(), "they must match line for line"});
}

std::optional<int64_t> LabelledSentences::token_before(size_t input) const {
  return input == 0 ? settings_.format.first_token : settings_.format.separator;
}

std::vector<int64_t> LabelledSentences::batching_order(int64_t seed, int64_t /*epoch*/) const {
  return settings_.shuffles ? data::order_by_numpy_permutation(std::ssize(sizes_), seed) : ids_;
}

Batch LabelledSentences::collate(std::span<const int64_t> ids, RandomKey key,
                                 at::Device device) const {
  const int64_t count = std::ssize(ids);
  const at::Tensor labels = staging_tensor(
      {count, label_width_}, settings_.head.regression ? at::kFloat : at::kLong, device);
  std::vector<TokenRow> sources;
  for (const int64_t id : ids) {
    const int64_t row = std::ssize(sources);
    if (settings_.head.regression) {
      std::copy_n(labels_.begin() + id * label_width_, label_width_,
                  labels.data_ptr<float>() + row * label_width_);
    } else {
      labels.data_ptr<int64_t>()[row] = static_cast<int64_t>(labels_[id]);
    }
    TokenRow& tokens = sources.emplace_back();
    for (size_t input = 0; input < inputs_.size(); ++input) {
      if (const auto token = token_before(input)) tokens.push_back(*token);
      std::ranges::copy(inputs_[input].row(id), std::back_inserter(tokens));
    }
    const int64_t excess = std::ssize(tokens) - sizes_[id];
    if (settings_.shortening == Shortening::kRandomCrop && excess > 0) {
      tokens.erase(tokens.begin(), tokens.begin() + Random(key.child(id)).below(excess));
    }
    tokens.resize(sizes_[id]);
  }
  Batch batch{.ids = {ids.begin(), ids.end()}};
  batch.streams.emplace(kSourceText, pad_tokens(sources, device));
  batch.streams.emplace(kLabel, Padded{labels, std::vector(count, label_width_)});
  return batch;
}

uint64_t LabelledSentences::label_digest(int64_t id) const {
  return std::bit_cast<uint32_t>(labels_[id * label_width_]);
}

uint64_t LabelledSentences::fingerprint() const {
  RandomKey key(0);
  for (const TokenRows& input : inputs_) key = key.child(input.digest());
  for (const float label : labels_) key = key.child(std::bit_cast<uint32_t>(label));
  return key.bits();
}

}  // namespace fairtrain::tasks
