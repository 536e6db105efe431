#include "common/version.h"

namespace poold {

const char* release_version() { return POOLD_VERSION; }

}  // namespace poold
