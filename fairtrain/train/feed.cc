#include "fairtrain/train/feed.h"

#include <algorithm>

#include <c10/core/thread_pool.h>

namespace fairtrain::train {

Loader::Loader(int64_t threads, int64_t prefetch, at::Device device)
    : prefetch_(prefetch),
      device_(device),
      pool_(std::make_unique<c10::ThreadPool>(std::max<int64_t>(threads, 1))) {}

Loader::~Loader() = default;

std::shared_future<Batch> Loader::request(const Dataset& dataset, data::Microbatch ids,
                                          RandomKey key) {
  const auto task = std::make_shared<std::packaged_task<Batch()>>(
      [&dataset, ids = std::move(ids), key, device = device_] {
        return dataset.collate(ids, key, device);
      });
  std::shared_future<Batch> batch = task->get_future();
  pool_->run([task] { (*task)(); });
  return batch;
}

Feed::Feed(const Subset& subset, data::UpdatePlanner planner, Loader& loader,
           const distributed::Group& group)
    : subset_(subset), planner_(std::move(planner)), loader_(loader), group_(group) {}

void Feed::request_update() {
  Update update{.plan = planner_.next()};
  const std::vector<data::Microbatch>& planned = update.plan.microbatches;
  const RandomKey key = subset_.request(update.plan.epoch).reading_key();
  for (int64_t place = group_.rank(); place < std::ssize(planned); place += group_.size()) {
    update.microbatches.push_back({place, loader_.request(*subset_.dataset, planned[place], key)});
  }
  ahead_.push_back(std::move(update));
}

Update Feed::next() {
  if (ahead_.empty()) request_update();
  Update update = std::move(ahead_.front());
  ahead_.pop_front();

  // An update in which this rank idles counts as one batch, or the queue would never be full.
  const auto weight = [](const Update& queued) {
    return std::max<int64_t>(std::ssize(queued.microbatches), 1);
  };
  int64_t queued = 0;
  for (const Update& later : ahead_) queued += weight(later);
  while (queued < loader_.prefetch()) {
    request_update();
    queued += weight(ahead_.back());
  }
  return update;
}

}  // namespace fairtrain::train
