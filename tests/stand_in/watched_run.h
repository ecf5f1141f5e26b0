#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "fairtrain/app/catalog.h"
#include "fairtrain/config/hydra/compose.h"
#include "fairtrain/core/kernels.h"
#include "tests/stand_in/device.h"

namespace fairtrain::stand_in {

/// What a whole training run did.
struct WatchedRun {
  Journal journal;
  /// What the model and the criterion say that they call.
  OpUses tuned_ops;

  /// The launches of the update that follows `updates_done` others.
  std::vector<Launch> launches_of(int64_t updates_done) const;
};

/// Runs what fairtrain-train would, as the only rank, on `device`, with `folder` as the run's.
WatchedRun watch_run(config::Request request, at::Device device,
                     const std::filesystem::path& folder,
                     Arithmetic arithmetic = Arithmetic::kComputed,
                     const Catalog& catalog = app::builtin_catalog());

/// Whether `stage` belongs to the update that follows `updates_done` others.
bool is_in_update(const Stage& stage, int64_t updates_done);

}  // namespace fairtrain::stand_in
