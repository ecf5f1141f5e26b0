#include "fairtrain/text/transducer_tokens.h"

#include <algorithm>
#include <map>

#include "fairtrain/base/error.h"
#include "fairtrain/base/files.h"
#include "fairtrain/base/printable.h"
#include "fairtrain/base/strings.h"
#include "fairtrain/text/fields.h"

namespace fairtrain::text {

Dictionary transducer_tokens(const std::vector<std::string>& symbols) {
  const auto index_of = [&](std::string_view symbol) -> int64_t {
    const auto found = std::ranges::find(symbols, symbol);
    return found != symbols.end() ? found - symbols.begin() : 0;
  };
  return Dictionary::restore(
      symbols, {.blank = 0, .pad = 0, .end = index_of("<sos/eos>"), .unknown = index_of("<unk>")});
}

Dictionary transducer_tokens(const PieceModel& model) {
  std::vector<std::string> symbols = model.all_pieces();
  if (symbols.front() != "<blk>") {
    symbols = model.pieces();
    symbols.insert(symbols.begin(), {"<blk>", "<sos/eos>", "<unk>"});
  }
  return transducer_tokens(symbols);
}

Dictionary read_transducer_tokens(const std::filesystem::path& file) {
  if (lower_case(file.extension().native()) == ".model")
    return transducer_tokens(PieceModel::read(file));
  const char* fix = "name icefall's tokens.txt, whose lines are like '<blk> 0', or its bpe.model";
  std::map<int64_t, std::string> by_id;
  for_each_line(file, [&](std::string_view line, int64_t number) {
    const std::vector<std::string_view> fields = split_fields(line);
    if (fields.empty()) return;
    const auto id = fields.size() == 2 ? parse_count(fields[1]) : std::nullopt;
    if (id && by_id.emplace(*id, fields[0]).second) return;
    throw UserError(
        {fmt::format("expected a symbol and an id of its own, found '{}'", shortened(trim(line))),
         fmt::format("{}:{}", file.string(), number), fix});
  });

  std::vector<std::string> symbols;
  for (const auto& [id, symbol] : by_id) {
    if (id != std::ssize(symbols))
      throw UserError({fmt::format("no symbol has the id {}", symbols.size()), file.string(), fix});
    symbols.push_back(symbol);
  }
  // icefall lists the symbols that its graphs need, #0 and so on, after those of the model.
  const auto is_for_graphs = [](std::string_view symbol) {
    return symbol.size() > 1 && symbol.starts_with('#') &&
           symbol.find_first_not_of("0123456789", 1) == symbol.npos;
  };
  while (!symbols.empty() && is_for_graphs(symbols.back())) symbols.pop_back();
  if (symbols.empty()) throw UserError({"the file lists no symbol", file.string(), fix});
  return transducer_tokens(symbols);
}

std::string to_token_table(const Dictionary& tokens) {
  std::string table;
  for (int64_t id = 0; id < tokens.size(); ++id)
    table += fmt::format("{} {}\n", tokens.symbols()[id], id);
  return table;
}

}  // namespace fairtrain::text
