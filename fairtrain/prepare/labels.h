#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "fairtrain/prepare/corpus.h"
#include "fairtrain/prepare/split.h"
#include "fairtrain/text/normalize.h"

/// From transcripts as people write them to the symbols that a model learns.
namespace fairtrain::prepare {

/// Omits transcripts that have no words, tallies the changes, and reports numerals. Throws
/// UserError for a transcript that is not UTF-8.
void normalize_transcripts(Corpus& corpus, const text::Normalization& rules, bool skip_numerals);

/// normalize_transcripts() for text that is phones already: only spacing and Unicode form change.
void normalize_phone_transcripts(Corpus& corpus, text::UnicodeForm form);

/// The two sides of KsponSpeech's `(spelling)/(pronunciation)`.
enum class KsponSide { kSpelling, kPronunciation };

/// Keeps one side of each such pair, and drops the tags for noises and the marks of disfluency.
void remove_kspon_marks(Corpus& corpus, KsponSide kept);

/// Each code point, with `|` after each word.
std::string spell_in_letters(std::string_view words);

/// Replaces each text by its phones, from lines of `WORD PHONE PHONE...`; a word's first line wins.
/// Omits an utterance with a word that the lexicon lacks.
void spell_in_phones(Corpus& corpus, const std::filesystem::path& lexicon,
                     const text::Normalization& rules);

/// A dictionary file for these utterances: `symbols` in their order, or else all that occur, the
/// commonest first.
std::string write_dictionary(std::span<const Subset> subsets, Spelling spelling,
                             std::vector<std::string> symbols);

/// Logs the symbols of `utterances` that the dictionary in `file` lacks.
void notice_missing_symbols(const std::filesystem::path& file,
                            std::span<const Utterance> utterances, Spelling spelling);

}  // namespace fairtrain::prepare
