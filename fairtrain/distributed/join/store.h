#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "fairtrain/distributed/join/network.h"

namespace fairtrain::distributed {

/// The keys under one prefix of a c10d::TCPStore.
struct StoreAddress {
  Endpoint endpoint;
  std::string prefix;
};

/// A connection to the key-value store through which ranks find and watch each other. Threads may
/// share it. Every call throws once the server has gone, and blocks for as long as the server is
/// frozen or cut off, so a deadline must be kept by another thread.
class Store {
 public:
  virtual ~Store() = default;

  virtual const StoreAddress& address() const = 0;

  /// The keys under `folder`, over the same connection.
  virtual std::shared_ptr<Store> under(const std::string& folder) const = 0;

  virtual void set(const std::string& key, const std::string& value) = 0;
  virtual void append(const std::string& key, const std::string& value) = 0;

  /// Adds to a counter that starts at 0, and returns the sum.
  virtual int64_t add(const std::string& key, int64_t amount) = 0;

  /// The key's value; empty if it is not set.
  virtual std::string get(const std::string& key) = 0;

  /// The values of `keys`, all of which must be set.
  virtual std::vector<std::string> get_all(const std::vector<std::string>& keys) = 0;
};

/// Serves a store on a listening socket, for as long as the result lives.
std::shared_ptr<Store> serve_store(Descriptor listener);

/// Throws, or blocks for minutes, if what listens there is not a TCPStore.
std::shared_ptr<Store> connect_store(const Endpoint& endpoint);

}  // namespace fairtrain::distributed
