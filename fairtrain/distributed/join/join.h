#pragma once

#include <memory>
#include <optional>

#include "fairtrain/distributed/launch/plan.h"
#include "fairtrain/distributed/join/roster.h"
#include "fairtrain/distributed/join/store.h"

namespace fairtrain::distributed {

struct Joined {
  Roster roster;
  /// Holds the keys of this job alone. Null with one rank.
  std::shared_ptr<Store> store;
  /// Rank 0 keeps the server running with this, unless the launcher has one.
  std::shared_ptr<Store> server;
};

/// Brings one rank together with the others.
class Joiner {
 public:
  /// `listener` is rank 0's socket for the store. If it should have one and has none, the port was
  /// taken.
  Joiner(const Plan& plan, Member self, Descriptor listener);

  /// Returns when every rank has arrived, and logs who is missing every 10 s until then. Throws
  /// after `timeout`, or as soon as it is clear that this job cannot start.
  Joined join(Seconds timeout);

  /// False if another rank is known to print the same to this one's console.
  bool speaks() const;

 private:
  struct Attempt;
  std::shared_ptr<Attempt> attempt_;
};

}  // namespace fairtrain::distributed
