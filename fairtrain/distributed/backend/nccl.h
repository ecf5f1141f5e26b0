#pragma once

#include <c10/util/intrusive_ptr.h>

#include "fairtrain/distributed/backend/connect.h"

namespace c10d {
class Backend;
class Store;
}  // namespace c10d

namespace fairtrain::distributed {

/// Creates the NCCL back end. Its communicator is made by the first collective. Needs
/// built_with_nccl().
c10::intrusive_ptr<c10d::Backend> make_nccl_backend(const ConnectionInfo& info,
                                                    const c10::intrusive_ptr<c10d::Store>& store);

}  // namespace fairtrain::distributed
