#pragma once

#include <c10/util/intrusive_ptr.h>

#include "fairtrain/distributed/backend/connect.h"

namespace c10d {
class Backend;
}

namespace fairtrain::distributed {

/// Creates the NCCL back end. Its communicator is made by the first collective. Needs
/// built_with_nccl().
c10::intrusive_ptr<c10d::Backend> make_nccl_backend(const ConnectionInfo& info);

}  // namespace fairtrain::distributed
