#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace fairtrain::text {

/// A model's symbols, numbered as in fairseq: <s>, <pad>, </s> and <unk>, then the file's rows.
/// Only restore() can give another numbering.
class Dictionary {
 public:
  static constexpr int64_t kBlank = 0;    ///< "<s>", which CTC uses as its blank.
  static constexpr int64_t kPad = 1;      ///< "<pad>"
  static constexpr int64_t kEnd = 2;      ///< "</s>"
  static constexpr int64_t kUnknown = 3;  ///< "<unk>"
  static constexpr int64_t kSpecials = 4;
  static constexpr int64_t kBegin = kBlank;  ///< "<s>", where it begins a sentence.
  static constexpr std::string_view kMaskSymbol = "<mask>";
  /// A checkpoint holds its dictionaries, and at most 500,000 values beside its tensors.
  static constexpr int64_t kMostSymbols = 450'000;

  /// The indices of the symbols that have a role. One symbol may have several.
  struct Specials {
    int64_t blank;
    int64_t pad;
    int64_t end;
    int64_t unknown;
  };
  static constexpr Specials kFairseqSpecials{kBlank, kPad, kEnd, kUnknown};

  /// Reads `symbol count` lines. Throws UserError. A row that ends in `#fairseq:overwrite` may
  /// repeat a symbol: it gets an index of its own, which `find` and `encode` then give.
  static Dictionary read(const std::filesystem::path& file);

  /// The dictionary whose symbols() are `symbols`, with any specials and overwritten ones.
  static Dictionary restore(const std::vector<std::string>& symbols,
                            Specials specials = kFairseqSpecials);

  /// The specials, followed by `symbols`. Throws UserError for a repeated symbol.
  explicit Dictionary(const std::vector<std::string>& symbols = {});

  int64_t size() const { return std::ssize(symbols_); }

  /// All symbols by index, the specials included.
  const std::vector<std::string>& symbols() const { return symbols_; }

  const Specials& specials() const { return specials_; }

  std::optional<int64_t> find(std::string_view symbol) const;

  /// The indices of space-separated symbols, with the unknown one for those that it lacks.
  std::vector<int64_t> encode(std::string_view line) const;

  /// A copy with `symbol` added at the end, unless it is there already.
  Dictionary with(std::string_view symbol) const;

  bool operator==(const Dictionary& other) const { return symbols_ == other.symbols_; }

 private:
  void append(std::string_view symbol);

  Specials specials_ = kFairseqSpecials;
  std::vector<std::string> symbols_;
  std::unordered_map<std::string, int64_t> indices_;
};

}  // namespace fairtrain::text
