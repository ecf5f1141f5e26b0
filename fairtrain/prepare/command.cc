#include "fairtrain/prepare/command.h"

#include "fairtrain/base/command_line.h"
#include "fairtrain/base/error.h"
#include "fairtrain/base/flag_choice.h"
#include "fairtrain/base/log.h"
#include "fairtrain/prepare/prepare.h"
#include "fairtrain/text/normalization_flags.h"

namespace fairtrain::prepare {
namespace {

constexpr const char* kPurpose =
    R"(Turns recordings and transcripts into manifests, labels and a dictionary, or checks a folder.

A source is one of:
  a corpus's folder, with its splits: LibriSpeech, Common Voice, FLEURS, MLS, VoxPopuli, AISHELL,
    TIMIT, TED-LIUM, or OpenSLR's with a line_index.tsv or utt_spk_text.tsv
  a folder of audio files, with NAME.txt, NAME.srt or NAME.vtt beside each
  a Kaldi folder: wav.scp and text, and perhaps segments and utt2spk
  a CSV or TSV file of paths and text, such as a metadata.csv
  a JSON or JSON Lines file, such as NeMo's, SpeechBrain's or lhotse's
  a Parquet file or a WebDataset shard with the audio inside, or a folder of them
  an STM, SRT or VTT file
  a text file with lines of 'NAME TEXT' or 'NAME: TEXT'
  with --no-transcripts, also a recording or a folder of them

With --video the recordings are videos of a mouth, and the manifests are AV-HuBERT's.)";

constexpr const char* kExample = R"(fairtrain-prepare recordings/metadata.csv --out data
  fairtrain-prepare LibriSpeech/dev-other --out data --subset dev_other
  fairtrain-prepare interviews --no-transcripts --out unlabelled
  fairtrain-prepare mouths --video --vocab-size 1000 --out data
  fairtrain-prepare --check data)";

void require(bool holds, std::string what, std::string fix = "see fairtrain-prepare --help") {
  if (!holds) throw UserError({.what = std::move(what), .fix = std::move(fix)});
}

void validate(const Options& options) {
  using Units = Options::Units;
  require(!options.sources.empty() && !options.out.empty(),
          "give a source and --out DIR, or --check DIR");
  require(options.split.valid_percent >= 0 && options.split.test_percent >= 0 &&
              options.split.valid_percent + options.split.test_percent < 100,
          "--valid-percent and --test-percent must be 0 or more, and under 100 together");
  require(options.lexicon.empty() || options.units == Units::kPhones,
          "--lexicon spells words in phones", "add --units phones");
  require(options.piece_model.empty() || options.units == Units::kSentencePiece,
          "--sentencepiece-model spells words in pieces", "add --units sentencepiece");
  require(!options.bpe || (options.units == Units::kSentencePiece && options.piece_model.empty()),
          "--bpe is for training a SentencePiece model",
          "add --units sentencepiece, and leave out --sentencepiece-model");
  require(options.vocab_size > 0 && options.vocab_size <= 1'000'000,
          "--vocab-size must be from 1 to 1000000");
  require(
      options.sample_rate == 0 || (options.sample_rate >= 1000 && options.sample_rate <= 384'000),
      "--sample-rate must be from 1000 to 384000", "give it in Hz, such as 16000");
  require(options.max_seconds >= 1 && options.max_seconds <= 3600,
          "--max-seconds must be from 1 to 3600");
  require(!options.reading.transcribed || options.max_seconds == Options().max_seconds,
          "--max-seconds cannot cut a recording that has a transcript",
          "add --no-transcripts, or cut it with fairtrain-align");
  require(!options.per_source || options.subset.empty(), "--per-source names the subsets itself",
          "leave out --subset");
  const bool video = options.reading.video;
  require(!video || options.units != Units::kSentencePiece ||
              options.normalization.letter_case == text::LetterCase::kLower,
          "AV-HuBERT's decoder learns its pieces in lower case", "leave out --case");
  require(!video || (options.sample_rate == 0 && options.max_seconds == Options().max_seconds &&
                     !options.per_source && options.units != Units::kMulti),
          "--sample-rate, --max-seconds, --per-source and --units multi do not apply to --video",
          "leave them out");
  require(options.subset.find_first_of("/,") == std::string::npos,
          "--subset is a name, without a slash or a comma", "use one such as train or dev_other");
}

}  // namespace

int prepare_command(const std::vector<std::string>& argv) {
  Options options;
  std::vector<std::string> sources;
  bool untranscribed = false;
  std::string out, checked, audio, lexicon, piece_model, kspon;
  std::string numerals, units;
  text::NormalizationFlags text_flags;

  CommandLine line("fairtrain-prepare", kPurpose, kExample);
  line.option("source", sources, "Folders or files, as above. Several share one dictionary.");
  line.option("--out", out, "The data folder to write.");
  line.flag("--overwrite", options.overwrite, "Replace what an earlier run wrote there.");
  line.option("--check", checked, "Decode and check everything in this data folder.");
  line.option("--audio", audio, "The folder that the source's paths are relative to.");
  line.option("--audio-column", options.reading.audio_column,
              "The column or key of the paths. Without a header, columns are numbered from 1.");
  line.option("--text-column", options.reading.text_column, "The column or key of the text.");
  line.option("--speaker-column", options.reading.speaker_column, "That of the speakers.");
  line.option("--start-column", options.reading.start_column,
              "That of the second at which each utterance begins in its file.");
  line.option("--end-column", options.reading.end_column, "That of the second at which it ends.");
  line.flag("--video", options.reading.video,
            "The recordings are videos of a mouth. Units are SentencePiece's by default.");
  line.option("--frame-rate", options.frame_rate,
              "The frames per second that videos must have; default 25.");
  line.flag("--no-transcripts", untranscribed, "Write only manifests, for pre-training.");
  line.option("--max-seconds", options.max_seconds,
              "With that, cut recordings at pauses to at most this length; default 30.");
  line.option("--sample-rate", options.sample_rate,
              "Copy audio at any other rate to this one, as fairseq needs.");
  text_flags.declare(line);
  line.option("--numerals", numerals,
              "keep (the default) or skip the utterances with digits or signs such as %.");
  line.option("--units", units,
              "letters (the default), phones or sentencepiece; for Korean, graphemes, syllables, "
              "or multi for both.");
  line.option("--kspon", kspon,
              "spelling or pronunciation: the side to keep of KsponSpeech's pairs. Its tags go.");
  line.option("--lexicon", lexicon, "Lines of a word and its phones; else the text is phones.");
  line.option("--vocab-size", options.vocab_size, "The most SentencePiece units; default 500.");
  line.flag("--bpe", options.bpe,
            "Make them by merging pairs, which gives longer units on little text.");
  line.option("--sentencepiece-model", piece_model, "Use this model rather than train one.");
  line.option("--valid-percent", options.split.valid_percent, "The share for 'valid'; default 5.");
  line.option("--test-percent", options.split.test_percent, "The share for 'test'; default 0.");
  line.option("--seed", options.split.seed, "Decides the split; default 1.");
  line.flag("--per-source", options.per_source,
            "Give each source its own subsets, such as train_NAME, to weigh them in training.");
  line.option("--subset", options.subset,
              "Write one subset of this name, unsplit, and keep the folder's dictionary.");
  if (!line.parse(argv)) return 0;
  log::set_console(log::Console::kStderr);

  require(options.frame_rate >= 1 && options.frame_rate <= 1000,
          "--frame-rate must be from 1 to 1000");
  if (!checked.empty()) {
    require(sources.empty() && out.empty(), "--check takes one folder, and no source or --out");
    check_folder(checked, options.frame_rate);
    return 0;
  }
  options.sources = {sources.begin(), sources.end()};
  options.reading.transcribed = !untranscribed;
  options.reading.audio_folder = audio;
  options.out = out;
  options.lexicon = lexicon;
  options.piece_model = piece_model;
  options.normalization = text_flags.rules();
  options.skip_numerals = flag_choice<bool>("--numerals", numerals, {"keep", "skip"});
  if (options.reading.video && units.empty()) units = "sentencepiece";
  if (options.reading.video && !text_flags.gives_case())
    options.normalization.letter_case = text::LetterCase::kLower;
  options.units = flag_choice<Options::Units>(
      "--units", units, {"letters", "phones", "sentencepiece", "graphemes", "syllables", "multi"});
  if (!kspon.empty())
    options.kspon = flag_choice<KsponSide>("--kspon", kspon, {"spelling", "pronunciation"});
  validate(options);
  prepare_folder(options);
  return 0;
}

}  // namespace fairtrain::prepare
