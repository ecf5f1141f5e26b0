#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace fairtrain::text {

/// Output symbols, numbered as fairseq does: four special ones, then the file's rows.
class Dictionary {
 public:
  static constexpr int64_t kBlank = 0;    ///< "<s>", which CTC uses as its blank.
  static constexpr int64_t kPad = 1;      ///< "<pad>"
  static constexpr int64_t kEnd = 2;      ///< "</s>"
  static constexpr int64_t kUnknown = 3;  ///< "<unk>"
  static constexpr int64_t kSpecials = 4;

  /// Reads `symbol count` lines. Throws UserError. A row that ends in `#fairseq:overwrite` may
  /// repeat a symbol: it gets an index of its own, which `find` and `encode` then give.
  static Dictionary read(const std::filesystem::path& file);

  /// The dictionary whose symbols() are `symbols`, with any specials and overwritten ones.
  static Dictionary restore(const std::vector<std::string>& symbols);

  /// The specials, followed by `symbols`. Throws UserError for a repeated symbol.
  explicit Dictionary(const std::vector<std::string>& symbols = {});

  int64_t size() const { return std::ssize(symbols_); }

  /// All of them by index, the specials included.
  const std::vector<std::string>& symbols() const { return symbols_; }

  std::optional<int64_t> find(std::string_view symbol) const;

  /// The indices of space-separated symbols, with kUnknown for those that it lacks.
  std::vector<int64_t> encode(std::string_view line) const;

  bool operator==(const Dictionary& other) const { return symbols_ == other.symbols_; }

 private:
  void append(std::string_view symbol);

  std::vector<std::string> symbols_;
  std::unordered_map<std::string, int64_t> indices_;
};

}  // namespace fairtrain::text
