#include "fairtrain/checkpoint/fairseq_file.h"

#include <fmt/format.h>

#include "fairtrain/checkpoint/foreign.h"
#include "fairtrain/text/dictionary.h"

namespace fairtrain::checkpoint {
namespace {

/// The attributes of fairseq's Dictionary. The counts are not known, and nothing here uses them.
Node dictionary_state(const std::vector<std::string>& symbols) {
  using text::Dictionary;
  Node indices = Node::Dict{};
  for (int64_t i = 0; i < std::ssize(symbols); ++i) indices.set(symbols[i], i);
  Node state = Node::Dict{{"symbols", Node::List(symbols.begin(), symbols.end())},
                          {"count", Node::List(symbols.size(), int64_t{1})},
                          {"indices", std::move(indices)},
                          {"nspecial", Dictionary::kSpecials}};
  for (const auto& [role, index] :
       {std::pair{"bos", Dictionary::kBlank}, std::pair{"pad", Dictionary::kPad},
        std::pair{"eos", Dictionary::kEnd}, std::pair{"unk", Dictionary::kUnknown}}) {
    state.set(fmt::format("{}_word", role), symbols.at(index));
    state.set(fmt::format("{}_index", role), index);
  }
  return state;
}

}  // namespace

void FairseqFile::write(const std::filesystem::path& file) const {
  Node task_state = Node::Dict{};
  Node::List units;
  for (const Symbols& symbols : unit_symbols) units.push_back(dictionary_state(symbols));
  if (!units.empty()) task_state.set("dictionaries", std::move(units));
  if (!target_symbols.empty())
    task_state.set("target_dictionary", dictionary_state(target_symbols));
  if (!piece_model.empty()) task_state.set("s2s_tokenizer", Node::Dict{{"sp", piece_model}});
  const Node history = Node::Dict{{"criterion_name", criterion},
                                  {"optimizer_name", "FairseqAdam"},
                                  {"lr_scheduler_state", Node::Dict{{"best", Node()}}},
                                  {"num_updates", int64_t{0}}};
  const PythonClass dictionary{"fairseq.data.dictionary", "Dictionary"};
  write_with_objects(
      file,
      Node::Dict{
          {"cfg", config},
          {"model", weights},
          {"task_state", std::move(task_state)},
          {"optimizer_history", Node::List{history}},
          {"extra_state", Node::Dict{{"train_iterator", Node::Dict{{"epoch", int64_t{1}}}}}}},
      {{"target_dictionary", dictionary},
       {"dictionaries", dictionary},
       {"s2s_tokenizer", {"fairseq.data.encoders.sentencepiece_bpe", "SentencepieceBPE"}},
       {"sp", {"sentencepiece", "SentencePieceProcessor"}}});
}

}  // namespace fairtrain::checkpoint
