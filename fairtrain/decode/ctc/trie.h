#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace fairtrain::decode {

/// A prefix tree of words' spellings. Each node knows the best score among the words that it leads
/// to, so a search can charge for a word before it is complete.
class Trie {
 public:
  static constexpr int32_t kRoot = 0;
  static constexpr int32_t kNowhere = -1;

  void insert(std::span<const int32_t> spelling, int32_t word, float score) {
    int32_t node = kRoot;
    for (const int32_t label : spelling) {
      int32_t next = child(node, label);
      if (next == kNowhere) {
        next = static_cast<int32_t>(nodes_.size());
        nodes_[node].children.emplace_back(label, next);
        nodes_.push_back({.best = score});
      }
      node = next;
      nodes_[node].best = std::max(nodes_[node].best, score);
    }
    if (std::ranges::count(nodes_[node].words, word) == 0) nodes_[node].words.push_back(word);
  }

  int32_t child(int32_t node, int32_t label) const {
    for (const auto& [edge, next] : nodes_[node].children) {
      if (edge == label) return next;
    }
    return kNowhere;
  }

  /// The words whose spelling ends at `node`.
  const std::vector<int32_t>& words(int32_t node) const { return nodes_[node].words; }

  /// The best score among the words that `node` leads to; zero at the root.
  float best(int32_t node) const { return nodes_[node].best; }

 private:
  struct Node {
    float best = 0;
    std::vector<std::pair<int32_t, int32_t>> children;
    std::vector<int32_t> words;
  };

  std::vector<Node> nodes_{1};
};

}  // namespace fairtrain::decode
