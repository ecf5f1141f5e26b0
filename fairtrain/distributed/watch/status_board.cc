#include "fairtrain/distributed/watch/status_board.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "fairtrain/distributed/join/record.h"

namespace fairtrain::distributed {
namespace {

constexpr const char* kVerdict = "verdict";
constexpr Seconds kStorePatience{2};
constexpr Seconds kTimeToLeaveInPeace{20};

std::string status_key(int rank) { return fmt::format("status/{}", rank); }

}  // namespace

/// Shared with the thread, which is left behind if the store never answers.
struct StatusBoard::Courier {
  void run() {
    try {
      std::vector<std::string> keys;
      keys.reserve(self.size + 1);
      for (int rank = 0; rank < self.size; ++rank) keys.push_back(status_key(rank));
      keys.emplace_back(kVerdict);
      // Reading a key that nobody has set yet would block.
      for (const std::string& key : keys) store->append(key, " ");
      while (await_turn()) post_and_read(keys);
      sign_off();
    } catch (const std::exception&) {
      change([&] { view.lost = true; });
    }
    change([&] { done = true; });
  }

  /// False when it is time to leave.
  bool await_turn() {
    std::unique_lock lock(mutex);
    const Seconds pause = view.readings == 0 ? Seconds(0) : hurried ? period / 10 : period;
    changed.wait_for(lock, pause, [&] { return proposal || leaving; });
    return !leaving;
  }

  void post_and_read(const std::vector<std::string>& keys) {
    store->set(status_key(self.rank), record::encode(activity->status()));
    std::optional<Verdict> own;
    change([&] { own = std::exchange(proposal, std::nullopt); });
    if (own && store->add("proposals", 1) == 1) store->set(kVerdict, record::encode(*own));

    const std::vector<std::string> values = store->get_all(keys);
    change([&] {
      for (int rank = 0; rank < self.size; ++rank) {
        view.statuses[rank] = record::decode<Status>(values[rank]).value_or(Status{});
      }
      view.verdict = record::decode<Verdict>(values.back());
      ++view.readings;
    });
  }

  void sign_off() {
    const bool is_first = store->add("left/" + self.console, 1) == 1;
    change([&] { first_of_console = is_first; });
    store->add("left", 1);
    wait_until(time_to_leave, [&] { return store->add("left", 0) == self.size; });
  }

  Seconds patience() const { return kStorePatience + period; }

  void change(const std::function<void()>& edit) {
    {
      const std::scoped_lock lock(mutex);
      edit();
    }
    changed.notify_all();
  }

  std::shared_ptr<Store> store;
  Member self;
  std::shared_ptr<Activity> activity;
  Seconds period{};

  std::mutex mutex;
  std::condition_variable changed;
  View view;
  std::optional<Verdict> proposal;
  bool hurried = false;
  bool leaving = false;
  Seconds time_to_leave{};
  bool done = false;
  std::optional<bool> first_of_console;
};

StatusBoard::StatusBoard(std::shared_ptr<Store> store, const Member& self,
                         std::shared_ptr<Activity> activity)
    : courier_(std::make_shared<Courier>()) {
  courier_->store = std::move(store);
  courier_->self = self;
  courier_->activity = std::move(activity);
  // Every rank reads every status, so the store's load grows with the square of the size.
  courier_->period = Seconds(std::clamp(0.01 * self.size, 0.2, 2.0));
  courier_->view.statuses.resize(self.size);
  std::thread([courier = courier_] { courier->run(); }).detach();
}

Seconds StatusBoard::period() const { return courier_->period; }

StatusBoard::View StatusBoard::view() const {
  const std::scoped_lock lock(courier_->mutex);
  return courier_->view;
}

void StatusBoard::await_others() {
  std::unique_lock lock(courier_->mutex);
  courier_->hurried = true;
  courier_->changed.wait(lock, [&view = courier_->view] {
    return view.lost || view.verdict || std::ranges::all_of(view.statuses, &Status::finished);
  });
}

std::optional<Verdict> StatusBoard::propose(const Verdict& verdict) {
  courier_->change([&] {
    courier_->proposal = verdict;
    courier_->hurried = true;
  });
  std::unique_lock lock(courier_->mutex);
  courier_->changed.wait_for(lock, courier_->patience(),
                             [&view = courier_->view] { return view.verdict || view.lost; });
  return courier_->view.verdict;
}

bool StatusBoard::sign_off() {
  courier_->change([&] {
    // After a failure some ranks may never come. After a success all will, however slowly.
    courier_->time_to_leave = courier_->view.verdict ? courier_->patience() : kTimeToLeaveInPeace;
    courier_->leaving = true;
  });
  std::unique_lock lock(courier_->mutex);
  courier_->changed.wait_for(lock, courier_->patience(), [&] {
    return courier_->first_of_console.has_value() || courier_->done;
  });
  courier_->changed.wait_for(lock, 1.5 * period(), [&] { return courier_->done; });
  // If the store does not answer, printing the error twice is better than not at all.
  return courier_->first_of_console.value_or(true);
}

void StatusBoard::linger() {
  std::unique_lock lock(courier_->mutex);
  courier_->changed.wait_for(lock, courier_->time_to_leave, [&] { return courier_->done; });
}

}  // namespace fairtrain::distributed
