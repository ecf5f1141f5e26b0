# Read by find_package(fairtrain). Defines fairtrain::fairtrain, which brings <fairtrain/api/v1.h>.
include("${CMAKE_CURRENT_LIST_DIR}/fairtrain-targets.cmake")
# Also defines fairtrain_add_plugin().
include("${CMAKE_CURRENT_LIST_DIR}/fairtrain-plugin.cmake")
