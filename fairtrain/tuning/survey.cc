#include "fairtrain/tuning/survey.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "fairtrain/base/log.h"
#include "fairtrain/distributed/launch/gpus.h"
#include "fairtrain/distributed/launch/machine.h"
#include "fairtrain/kernels/launch.h"
#include "fairtrain/tuning/finding_cache.h"
#include "fairtrain/tuning/isolated_trials.h"

namespace fairtrain::tuning {
namespace {

struct ModelWidths {
  int64_t channels;  ///< The channels of the front end.
  int64_t width;
  int64_t heads;
};

constexpr ModelWidths kBaseWidths{512, 768, 12};
constexpr ModelWidths kLargeWidths{512, 1024, 16};
constexpr ModelWidths kSmallWidths{16, 32, 2};

/// The op uses of a model of these widths, with dropout, and with a front end that is frozen, as in
/// fine-tuning, or trains.
OpUses uses_at(ModelWidths widths) {
  const auto [channels, width, heads] = widths;
  OpUses uses{{TunedOp::kLinear, {width, 3 * width}},
              {TunedOp::kLinear, {width, width}},
              {TunedOp::kLinear, {width, 4 * width}},
              {TunedOp::kLinear, {4 * width, width}},
              {TunedOp::kBiasGelu, {4 * width}, 0.1},
              {TunedOp::kResidualNorm, {width}, 0.1},
              {TunedOp::kAttention, {heads, width / heads}, 0.1},
              {TunedOp::kCtc, {32}},
              {TunedOp::kAdam, {}},
              {TunedOp::kSwoosh, {4 * width}},
              {TunedOp::kLattice, {}}};
  for (const bool trains : {false, true}) {
    uses.push_back({TunedOp::kFirstConvolution, {channels, 10, 5, 320}, 0, trains});
    uses.push_back({TunedOp::kStridedConvolution, {channels, channels, 3, 2}, 0, trains});
    uses.push_back({TunedOp::kNormGelu, {channels}, 0, trains});
    uses.push_back({TunedOp::kBiasGelu, {channels}, 0, trains});
  }
  return uses;
}

std::string verdict_of(const Finding& finding, const Site& site) {
  if (finding.rules_out()) return "off: " + finding.reason;
  if (finding.outcome == Outcome::kNotServed) return "not for this card, precision or size";
  return site.judges_speed && finding.times.tuned_is_slower() ? "slower" : "ok";
}

std::string table_row(const Trial& trial, const Finding& finding, const Site& site,
                      std::string_view layout) {
  const auto error = [&](double value) {
    return finding.allowed_error > 0 ? fmt::format("{:.1e}", value) : "-";
  };
  const auto time = [](double seconds) {
    return seconds > 0 ? fmt::format("{:.3f}", 1000 * seconds) : "-";
  };
  return fmt::format(fmt::runtime(layout), name_of(trial.use.op), precision_name(trial.dtype),
                     describe_sizes(trial.use), error(finding.error), error(finding.allowed_error),
                     time(finding.times.tuned), time(finding.times.reference),
                     verdict_of(finding, site));
}

std::string make_table(const std::vector<Trial>& trials, const Site& site,
                       const std::string& fingerprint) {
  const std::string title = fmt::format("kernels on {}, {}", distributed::host_name(), site.card);
  if (!kernels::available_on(site.device)) return title + ": this build has none for this card\n";
  log::info("trying the tuned kernels in {} ways", trials.size());

  constexpr std::string_view kLayout = "  {:<21}{:<6}{:<22}{:>8}{:>9}{:>10}{:>14}  {}\n";
  std::string table = title + "\n" +
                      fmt::format(kLayout, "op", "type", "sizes", "error", "allowed", "tuned ms",
                                  "reference ms", "verdict");
  FindingCache cache(site, fingerprint);
  cache.clear();
  IsolatedTrials isolated(site);
  for (const Trial& trial : trials) {
    const Finding finding = isolated.run(trial);
    cache.keep(trial, finding);
    table += table_row(trial, finding, site, kLayout);
  }
  return table;
}

}  // namespace

std::vector<Trial> usual_trials(c10::Device device) {
  OpUses uses = uses_at(device.is_cpu() ? kSmallWidths : kBaseWidths);
  if (!device.is_cpu()) {
    for (const OpUse& use : uses_at(kLargeWidths)) {
      if (std::ranges::count(uses, use) == 0) uses.push_back(use);
    }
  }
  std::ranges::stable_sort(uses, {}, &OpUse::op);

  std::vector dtypes{c10::kFloat, c10::kHalf};
  if (device.is_cpu() || distributed::describe_gpu(device.index()).capability >= 80) {
    dtypes.push_back(c10::kBFloat16);
  }
  std::vector<Trial> trials;
  for (const c10::ScalarType dtype : dtypes) {
    for (const OpUse& use : uses) trials.push_back({use, dtype});
  }
  return trials;
}

std::string survey_kernels(const std::vector<Trial>& trials, const Site& site,
                           distributed::Group& group) {
  group.advance("checking the kernels", 0);
  const std::string fingerprint = trials.empty() ? "" : site.fingerprint();
  const std::string table =
      examines_for_its_kind(fingerprint, group) ? make_table(trials, site, fingerprint) : "";
  return fmt::format("{}", fmt::join(group.gather_text("the table of kernels", table), ""));
}

}  // namespace fairtrain::tuning
