#pragma once

#include <string>
#include <vector>

#include "fairtrain/base/descriptor.h"

/// The few plain sockets around c10d: to choose where it listens, and to explain why it cannot
/// connect.
namespace fairtrain::distributed {

inline constexpr const char* kLoopback = "127.0.0.1";

struct Endpoint {
  std::string host;
  int port = 0;

  std::string text() const;
};

/// Whether `host` is "localhost" or a loopback address. Resolves nothing.
bool is_loopback(const std::string& host);

/// Listens on a loopback address, or on every interface if the host is empty. Port 0 takes a free
/// one. Returns nothing if the port is taken, and throws RunError on any other failure.
Descriptor listen_on(const Endpoint& endpoint);

/// A connection, or else why there is none.
struct Dialled {
  Descriptor socket;
  /// The numeric address that answered, which needs no name server.
  Endpoint peer;
  std::string failure;
};

Dialled dial(const Endpoint& endpoint, Seconds patience);

/// A socket's own numeric address and port.
Endpoint local_endpoint(const Descriptor& socket);

/// This machine's address on the route to `host`, or empty. Sends nothing.
std::string address_towards(const std::string& host);

struct Interface {
  std::string name;
  std::string address;
};

/// Every address of the interfaces that are up, less IPv6's link-local ones.
std::vector<Interface> list_interfaces();

}  // namespace fairtrain::distributed
