# Writes plugin_stamp.h, which names what a plug-in must have been built with. Run as a script, with
# OUT, VERSION, TORCH_VERSION and HEADER_LIST, a file with a path on each line.

file(STRINGS "${HEADER_LIST}" headers)
set(digests "")
foreach(header IN LISTS headers)
  file(SHA256 "${header}" digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA256 digest "${digests}")
string(SUBSTRING ${digest} 0 12 digest)
file(CONFIGURE OUTPUT "${OUT}" CONTENT [[
#pragma once

// The headers beside this one are tied to this very version, and may change in any other.
#define FAIRTRAIN_PLUGIN_STAMP "fairtrain ${VERSION} (headers ${digest}, LibTorch ${TORCH_VERSION})"
#define FAIRTRAIN_PLUGIN_MARK "This is a plug-in for "
]])
