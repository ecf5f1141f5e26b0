#include "fairtrain/distributed/group.h"

#include <map>

#include "fairtrain/distributed/join/members.h"
#include "fairtrain/distributed/join/record.h"

namespace fairtrain::distributed {
namespace {

struct FactRecord : Fact {
  static auto fields(auto& self) { return std::tie(self.name, self.value); }
};

}  // namespace

void require_agreement(Group& group, const std::vector<Fact>& facts) {
  std::string text;
  for (const Fact& fact : facts) text += record::encode(FactRecord{fact});
  const std::vector<std::string> texts = group.gather_text("comparing settings", text);

  std::vector<RankValue> unset;
  unset.reserve(texts.size());
  for (int rank = 0; rank < std::ssize(texts); ++rank) unset.push_back({rank, "(not set)"});

  std::map<std::string, std::vector<RankValue>> values;
  for (size_t rank = 0; rank < texts.size(); ++rank) {
    for (FactRecord& fact : record::decode_all<FactRecord>(texts[rank])) {
      values.try_emplace(fact.name, unset).first->second[rank].value = std::move(fact.value);
    }
  }

  std::vector<Problem> problems;
  for (auto& [name, of_ranks] : values) {
    if (auto problem = disagreement(name, std::move(of_ranks))) problems.push_back(*problem);
  }
  if (!problems.empty()) throw UserError::all(std::move(problems));
}

}  // namespace fairtrain::distributed
