#include "fairtrain/models/wav2vec2/nn/conv_stack.h"

#include <array>
#include <charconv>
#include <string>

namespace fairtrain::wav2vec2 {
namespace {

constexpr int64_t kMostLayers = 64;
constexpr int64_t kLargestNumber = 1 << 20;

/// stack := term ("+" term)*      term := [count "*"] list ("*" count)*
/// list := "[" triple ("," triple)* [","] "]"
class Parser {
 public:
  explicit Parser(std::string_view text) {
    for (const char letter : text) {
      if (letter != ' ' && letter != '\n' && letter != '\t') text_ += letter;
    }
  }

  std::optional<ConvStack> stack() {
    ConvStack result;
    do {
      term(result.layers);
    } while (good_ && take('+'));
    if (!good_ || next_ != text_.size()) return std::nullopt;
    return result;
  }

 private:
  bool take(char wanted) {
    if (next_ == text_.size() || text_[next_] != wanted) return false;
    ++next_;
    return true;
  }

  void expect(char wanted) { good_ = take(wanted) && good_; }

  int64_t number(int64_t lowest) {
    int64_t value = -1;
    next_ = std::from_chars(text_.data() + next_, text_.data() + text_.size(), value).ptr -
            text_.data();
    good_ = good_ && value >= lowest && value <= kLargestNumber;
    return good_ ? value : 0;
  }

  ConvShape triple() {
    const bool square = take('[');
    if (!square) expect('(');
    std::array<int64_t, 3> sizes{};
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (i > 0) expect(',');
      sizes[i] = number(1);
    }
    expect(square ? ']' : ')');
    return {sizes[0], sizes[1], sizes[2]};
  }

  void term(std::vector<ConvShape>& layers) {
    int64_t repeats = 1;
    if (!take('[')) {
      repeats = number(0);
      expect('*');
      expect('[');
    }
    std::vector<ConvShape> list;
    while (good_ && !take(']')) {
      list.push_back(triple());
      if (!take(',')) {
        expect(']');
        break;
      }
    }
    while (good_ && repeats <= kMostLayers && take('*')) repeats *= number(0);
    good_ = good_ && std::ssize(layers) + repeats * std::ssize(list) <= kMostLayers;
    for (int64_t i = 0; good_ && i < repeats; ++i) {
      layers.insert(layers.end(), list.begin(), list.end());
    }
  }

  std::string text_;
  size_t next_ = 0;
  bool good_ = true;
};

}  // namespace

std::optional<ConvStack> ConvStack::parse(std::string_view text) {
  std::optional<ConvStack> stack = Parser(text).stack();
  if (!stack || stack->layers.empty()) return std::nullopt;
  double hop = 1;
  for (const ConvShape& layer : stack->layers) hop *= static_cast<double>(layer.stride);
  return hop <= kLargestNumber ? stack : std::nullopt;
}

int64_t ConvStack::hop() const {
  int64_t samples = 1;
  for (const ConvShape& layer : layers) samples *= layer.stride;
  return samples;
}

int64_t ConvStack::frames(int64_t samples) const {
  int64_t length = samples;
  for (const ConvShape& layer : layers) {
    if (length < layer.kernel) return 0;
    length = (length - layer.kernel) / layer.stride + 1;
  }
  return length;
}

}  // namespace fairtrain::wav2vec2
