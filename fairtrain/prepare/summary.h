#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "fairtrain/prepare/corpus.h"

/// Text for the user. Each function gives whole lines.
namespace fairtrain::prepare {

/// The subsets' sizes, a histogram of the lengths, and the audio's sample rates.
class Summary {
 public:
  /// A subset may be added in several parts, one after the other.
  void add(const std::string& subset, std::span<const Utterance> utterances);

  bool empty() const { return subsets_.empty(); }
  std::string text() const;

 private:
  struct Subset {
    std::string name;
    int64_t utterances = 0;
    double seconds = 0;
    std::set<std::string> speakers;
  };

  std::vector<Subset> subsets_;
  std::vector<size_t> by_length_;
  std::map<int64_t, int64_t> by_rate_;
  int64_t not_mono_ = 0;
};

/// The omissions by reason, with at most `most` listed under each.
std::string list_omissions(std::span<const Omission> omissions, size_t most = SIZE_MAX);

}  // namespace fairtrain::prepare
