#include "fairtrain/tuning/choice.h"

#include <algorithm>
#include <map>

#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/base/stop_signal.h"
#include "fairtrain/distributed/join/members.h"
#include "fairtrain/distributed/join/record.h"
#include "fairtrain/kernels/launch.h"
#include "fairtrain/tuning/finding_cache.h"
#include "fairtrain/tuning/isolated_trials.h"

namespace fairtrain::tuning {
namespace {

/// One rank's decision that an op must run its reference.
struct Veto {
  TunedOp op = {};
  /// The reason to log. Empty if nothing is wrong.
  std::string reason;
  int stop_signal = 0;

  static auto fields(auto& self) { return std::tie(self.op, self.reason, self.stop_signal); }
};

using Vetoes = std::vector<Veto>;

/// Each use once, under its op.
using UsesByOp = std::map<TunedOp, OpUses>;

UsesByOp by_op(const OpUses& uses) {
  UsesByOp grouped;
  for (const OpUse& use : uses) {
    if (std::ranges::count(grouped[use.op], use) == 0) grouped[use.op].push_back(use);
  }
  return grouped;
}

Vetoes veto_all(const UsesByOp& ops, const std::string& reason) {
  Vetoes vetoes;
  for (const auto& [op, uses] : ops) vetoes.push_back({op, reason});
  return vetoes;
}

/// Judges ops by the cache, and by trials where that has no answer.
class Judge {
 public:
  Judge(const Site& site, const std::string& fingerprint, c10::ScalarType dtype)
      : site_(site), dtype_(dtype), cache_(site, fingerprint), trials_(site) {}

  std::optional<Veto> judge(TunedOp op, const OpUses& uses) {
    bool served = false;
    // An op is on or off for all its uses, so their times count together.
    Times total;
    for (const OpUse& use : uses) {
      const Finding finding = finding_of({use, dtype_});
      if (finding.outcome == Outcome::kUntried) {
        return Veto{op, finding.reason + ". To run unchecked kernels, set common.kernels=fused",
                    requested_stop()};
      }
      if (finding.rules_out()) {
        return Veto{op, fmt::format("{} ({}, {}). fairtrain-doctor tries it again", finding.reason,
                                    precision_name(dtype_), describe_sizes(use))};
      }
      served = served || finding.outcome == Outcome::kAgrees;
      total.tuned += finding.times.tuned;
      total.reference += finding.times.reference;
      total.typical_reference += finding.times.typical_reference;
    }
    if (!served) return Veto{op};
    if (!site_.judges_speed || !total.tuned_is_slower()) return std::nullopt;
    return Veto{op, fmt::format("it is slower than the reference: {:.3g} ms against {:.3g} ms",
                                1000 * total.tuned, 1000 * total.reference)};
  }

 private:
  Finding finding_of(const Trial& trial) {
    if (std::optional<Finding> known = cache_.find(trial)) return *std::move(known);
    if (!std::exchange(announced_, true)) {
      log::info("checking the tuned kernels on this {}; later starts reuse the result", site_.card);
    }
    Finding finding = trials_.run(trial);
    cache_.keep(trial, finding);
    return finding;
  }

  const Site& site_;
  c10::ScalarType dtype_;
  FindingCache cache_;
  IsolatedTrials trials_;
  bool announced_ = false;
};

/// Collective. A rank that leaves the trials to another has no vetoes of its own.
Vetoes own_vetoes(Policy policy, const UsesByOp& ops, c10::ScalarType dtype, const Site& site,
                  distributed::Group& group) {
  const bool has_code = policy != Policy::kReference && kernels::available_on(site.device);
  const std::string fingerprint = policy == Policy::kChecked && has_code ? site.fingerprint() : "";
  const bool examines = examines_for_its_kind(fingerprint, group);
  if (policy == Policy::kReference) return veto_all(ops, "");
  if (!has_code) return veto_all(ops, "this build has no kernels for the " + site.card);
  if (!examines) return {};

  Judge judge(site, fingerprint, dtype);
  Vetoes vetoes;
  for (const auto& [op, uses] : ops) {
    if (std::optional<Veto> veto = judge.judge(op, uses)) vetoes.push_back(*std::move(veto));
  }
  return vetoes;
}

/// One notice for each reason, however many ops and ranks have it.
void explain(const std::vector<Vetoes>& of_ranks) {
  std::vector<distributed::RankValue> notices;
  for (int rank = 0; rank < std::ssize(of_ranks); ++rank) {
    std::map<std::string, std::vector<std::string_view>> ops_with;
    for (const Veto& veto : of_ranks[rank]) {
      if (!veto.reason.empty()) ops_with[veto.reason].push_back(name_of(veto.op));
    }
    for (const auto& [reason, names] : ops_with) {
      notices.push_back(
          {rank, fmt::format("tuned {} switched off, because {}", fmt::join(names, ", "), reason)});
    }
  }
  for (const auto& [ranks, text] : distributed::group_ranks(notices)) {
    log::notice("{}{}", of_ranks.size() > 1 ? ranks + ": " : "", text);
  }
}

void announce_choice(Kernels kernels, const UsesByOp& ops) {
  std::vector<std::string_view> tuned, plain;
  for (const auto& [op, uses] : ops) (kernels.has(op) ? tuned : plain).push_back(name_of(op));
  if (tuned.empty()) return log::info("kernels: the reference for every op");
  log::info("kernels: tuned {}{}{}", fmt::join(tuned, ", "),
            plain.empty() ? "" : "; the reference for ", fmt::join(plain, ", "));
}

}  // namespace

Choice choose_kernels(Policy policy, const OpUses& uses, c10::ScalarType dtype, const Site& site,
                      distributed::Group& group) {
  group.advance("checking the kernels", 0);
  const UsesByOp ops = by_op(uses);
  const std::string own = distributed::record::encode(own_vetoes(policy, ops, dtype, site, group));
  std::vector<Vetoes> of_ranks;
  for (const std::string& text : group.gather_text("choosing the kernels", own)) {
    of_ranks.push_back(distributed::record::decode_all<Veto>(text));
  }

  Kernels kernels;
  for (const OpUse& use : uses) kernels = kernels.with(use.op);
  for (const Vetoes& vetoes : of_ranks) {
    for (const Veto& veto : vetoes) {
      if (veto.stop_signal != 0) return {.stop_signal = veto.stop_signal};
      kernels = kernels.without(veto.op);
    }
  }
  explain(of_ranks);
  announce_choice(kernels, ops);
  return {kernels};
}

}  // namespace fairtrain::tuning
