#pragma once

#include <filesystem>
#include <vector>

#include "fairtrain/prepare/corpus.h"

/// The words by which corpora name their splits: train; dev, val or valid; test or eval.
namespace fairtrain::prepare {

/// The split that the last such word of a path names, as in "asr_train.tsv" or "dev/0001.parquet".
Split split_named_in(const std::filesystem::path& path);

/// The split of the last of these folders whose name begins with such a word, as "dev-clean" does.
/// This is for recordings and subtitles, whose names may be titles like "driving test".
Split split_of_folders(const std::filesystem::path& folders);

/// Gives each utterance that has no split that of its recording's folders below `root`.
void split_by_folders(Corpus& corpus, const std::filesystem::path& root);

/// If one of `files` is named after the training split, removes those that are named after none,
/// such as Common Voice's `validated`, which holds its test set too. The names are taken from
/// `root` on.
void keep_named_splits(std::vector<std::filesystem::path>& files,
                       const std::filesystem::path& root);

}  // namespace fairtrain::prepare
