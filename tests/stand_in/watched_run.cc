#include "tests/stand_in/watched_run.h"

#include <algorithm>

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "fairtrain/run/training.h"

namespace fairtrain::stand_in {
namespace {

/// A job of one rank. It passes what the run says of its progress on to the journal.
class LoneRank final : public distributed::Group {
 public:
  explicit LoneRank(at::Device device) : device_(device) {}

  int rank() const override { return 0; }
  int size() const override { return 1; }
  int planned_size() const override { return 1; }
  int local_size() const override { return 1; }
  at::Device device() const override { return device_; }

  void all_reduce(const at::Tensor& tensor) override { require_sendable(tensor); }
  void broadcast(const at::Tensor& tensor, int /*root*/) override { require_sendable(tensor); }
  void exchange(const at::Tensor& out, int /*to*/, const at::Tensor& in, int /*from*/) override {
    in.copy_(out);
  }
  std::vector<std::string> gather_text(std::string_view /*purpose*/,
                                       std::string_view text) override {
    return {std::string(text)};
  }
  c10::intrusive_ptr<c10d::ProcessGroup> process_group() override { return {}; }

  void advance(std::string_view phase, int64_t update) override {
    if (update != stage_.update) stage_ = {.update = update};
    if (phase == "training") ++stage_.pass;
    stage_.phase = phase;
    set_stage(stage_);
  }

 private:
  void require_sendable(const at::Tensor& tensor) const {
    FT_CHECK(tensor.device() == device_ && tensor.is_contiguous(), "NCCL cannot send this tensor");
  }

  at::Device device_;
  Stage stage_;
};

}  // namespace

bool is_in_update(const Stage& stage, int64_t updates_done) {
  return stage.update == updates_done &&
         (stage.phase == "reading data" || stage.phase == "training" ||
          stage.phase == "exchanging gradients");
}

std::vector<Launch> WatchedRun::launches_of(int64_t updates_done) const {
  std::vector<Launch> launches;
  std::ranges::copy_if(journal.launches, std::back_inserter(launches), [&](const Launch& launch) {
    return is_in_update(launch.stage, updates_done);
  });
  return launches;
}

WatchedRun watch_run(config::Request request, at::Device device,
                     const std::filesystem::path& folder, Arithmetic arithmetic,
                     const Catalog& catalog) {
  request.overrides.push_back("hydra.run.dir=" + folder.string());
  const config::Job job = config::compose_jobs(request, /*multirun=*/false).jobs.front();
  run::Recipe recipe = run::Recipe::read(job, request.config_name, catalog);

  WatchedRun run;
  // The criterion is built just after the model, so its builder is the place to look at both.
  recipe.criterion = [&, build = recipe.criterion](const Model& model, const Task& task) {
    std::unique_ptr<Criterion> criterion = build(model, task);
    run.tuned_ops = model.tuned_ops();
    std::ranges::copy(criterion->tuned_ops(), std::back_inserter(run.tuned_ops));
    if (device == kDevice) {
      mark_as_weights(model.parameters().master());
      mark_as_weights(model.parameters().weights());
      mark_as_weights(model.parameters().frozen());
    }
    return criterion;
  };
  LoneRank group(device);
  start_journal(arithmetic);
  run::run_training(recipe, group);
  run.journal = read_journal();
  return run;
}

}  // namespace fairtrain::stand_in
