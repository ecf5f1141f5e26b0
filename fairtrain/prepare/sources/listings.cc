#include "fairtrain/prepare/sources/listings.h"

#include <algorithm>
#include <functional>

#include <fmt/ranges.h>

#include "fairtrain/audio/audio.h"
#include "fairtrain/base/error.h"
#include "fairtrain/prepare/sources/readers.h"
#include "fairtrain/prepare/sources/split_names.h"

namespace fairtrain::prepare {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;
using Kind = std::function<bool(const fs::path&)>;

bool is_table(const fs::path& file) { return has_ending(file, {".csv", ".tsv", ".jsonl"}); }

Kind ending_in(std::string_view ending) {
  return [=](const fs::path& file) { return has_ending(file, {ending}); };
}

Kind lhotse_manifest_of(std::string_view records) {
  return [=](const fs::path& file) {
    return has_ending(file, {".jsonl", ".jsonl.gz"}) &&
           file.filename().native().find(records) != std::string::npos;
  };
}

Paths first_kind_among(const Paths& files, std::initializer_list<Kind> kinds) {
  Paths chosen;
  for (const Kind& kind : kinds) {
    if (chosen.empty()) std::ranges::copy_if(files, std::back_inserter(chosen), kind);
  }
  return chosen;
}

/// The one table, or those that are named after splits.
Paths choose_tables(const Paths& files, const fs::path& folder) {
  const auto is_any = [](const fs::path& file) {
    // yt-dlp describes each video in a .info.json.
    return is_table(file) || (has_ending(file, {".json"}) && !has_ending(file, {".info.json"}));
  };
  const auto is_metadata = [&](const fs::path& file) {
    return is_any(file) && file.stem() == "metadata";
  };
  Paths tables = first_kind_among(files, {is_metadata, is_any});
  const auto is_for_training = [&](const fs::path& table) {
    return split_named_in(table.lexically_relative(folder)) == Split::kTrain;
  };
  if (tables.size() <= 1 || std::ranges::any_of(tables, is_for_training)) return tables;
  std::vector<std::string> shown(tables.begin(), tables.end());
  shown.resize(std::min<size_t>(shown.size(), 12));
  throw UserError({.what = "the folder holds several tables",
                   .where = folder.string(),
                   .fix = fmt::format("name one as the source: {}", fmt::join(shown, ", "))});
}

}  // namespace

bool is_aishell_list(const fs::path& file) {
  return file.filename().native().starts_with("aishell_transcript");
}

bool is_mls_list(const fs::path& file) { return file.filename() == "transcripts.txt"; }

bool is_subtitle_file(const fs::path& file) { return has_ending(file, {".srt", ".vtt"}); }

Paths choose_listings(const Paths& files, const SourceOptions& options) {
  const auto is_kaldi = [](const fs::path& file) { return file.filename() == "wav.scp"; };
  Paths listings =
      first_kind_among(files, {lhotse_manifest_of("cuts"), lhotse_manifest_of("supervisions"),
                               is_kaldi, is_openslr_table, is_aishell_list});
  // Beside shards alone, a .json file only describes the dataset.
  const auto is_loose = [](const fs::path& file) {
    return audio::has_audio_extension(file) || is_table(file) || is_mls_list(file);
  };
  if (listings.empty() && options.audio_folder.empty() && std::ranges::none_of(files, is_loose)) {
    listings = first_kind_among(files, {ending_in(".parquet"), has_tar_ending});
  }
  if (listings.empty()) listings = choose_tables(files, options.source);
  if (listings.empty()) {
    listings = first_kind_among(files, {is_mls_list, ending_in(".stm"), ending_in(".srt"),
                                        ending_in(".vtt"), ending_in(".parquet")});
  }
  if (!listings.empty() && !is_subtitle_file(listings.front())) {
    keep_named_splits(listings, options.source);
  }
  return listings;
}

}  // namespace fairtrain::prepare
