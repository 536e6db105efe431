#pragma once

namespace poold {

// As in "1.1.0". It is a function so that a new version recompiles one file.
const char* release_version();

}  // namespace poold
