#pragma once

#include <memory>
#include <optional>

#include "fairtrain/distributed/join/members.h"
#include "fairtrain/distributed/join/store.h"
#include "fairtrain/distributed/launch/plan.h"

namespace fairtrain::distributed {

struct Joined {
  Members members;
  /// The store, limited to this job's keys. Null with one rank.
  std::shared_ptr<Store> store;
  /// Rank 0 keeps the server running with this, unless the launcher has one.
  std::shared_ptr<Store> server;
};

/// Performs one rank's rendezvous with the others.
class Joiner {
 public:
  /// `listener` is rank 0's socket for the store. If rank 0 should serve the store and `listener`
  /// is empty, the port was taken.
  Joiner(const Plan& plan, Member self, Descriptor listener);

  /// Returns when every rank has arrived, and logs who is missing every 10 s until then. Throws
  /// after `timeout`, or as soon as it is clear that this job cannot start.
  Joined join(Seconds timeout);

  /// Whether this rank should print a failure to join. False if a rank that shares its console
  /// arrived first, and so prints it.
  bool speaks() const;

 private:
  struct Attempt;
  std::shared_ptr<Attempt> attempt_;
};

}  // namespace fairtrain::distributed
