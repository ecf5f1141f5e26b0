#include "fairtrain/prepare/sources/split_names.h"

#include <algorithm>
#include <map>

#include "fairtrain/base/strings.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;

/// The split that each word of a name stands for.
std::vector<Split> splits_of_words(const fs::path& name) {
  using enum Split;
  static const std::map<std::string_view, Split> splits = {
      {"train", kTrain},       {"training", kTrain}, {"dev", kValid},
      {"development", kValid}, {"val", kValid},      {"valid", kValid},
      {"validation", kValid},  {"test", kTest},      {"eval", kTest}};
  std::string words = lower_case(name.native());
  const auto parts_words = [](unsigned char byte) {
    return byte < 0x80 && (byte < 'a' || byte > 'z');
  };
  std::ranges::replace_if(words, parts_words, ' ');
  std::vector<Split> named;
  for (const std::string_view word : text::split_fields(words)) {
    const auto found = splits.find(word);
    named.push_back(found != splits.end() ? found->second : kNone);
  }
  return named;
}

}  // namespace

Split split_named_in(const fs::path& path) {
  std::vector<Split> named = splits_of_words(path);
  std::erase(named, Split::kNone);
  return named.empty() ? Split::kNone : named.back();
}

Split split_of_folders(const fs::path& folders) {
  Split split = Split::kNone;
  for (const fs::path& folder : folders) {
    if (folder == "..") return Split::kNone;
    if (folder.native().find(' ') != std::string::npos) continue;
    const std::vector<Split> named = splits_of_words(folder);
    if (!named.empty() && named.front() != Split::kNone) split = named.front();
  }
  return split;
}

void split_by_folders(Corpus& corpus, const fs::path& root) {
  for (Utterance& utterance : corpus.utterances) {
    if (utterance.split != Split::kNone) continue;
    utterance.split = split_of_folders(utterance.audio.parent_path().lexically_relative(root));
  }
}

void keep_named_splits(std::vector<fs::path>& files, const fs::path& root) {
  const auto split = [&](const fs::path& file) {
    return split_named_in(file.lexically_relative(root));
  };
  if (std::ranges::count(files, Split::kTrain, split) == 0) return;
  std::erase_if(files, [&](const fs::path& file) { return split(file) == Split::kNone; });
}

}  // namespace fairtrain::prepare
