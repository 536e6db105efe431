#pragma once

#include <filesystem>

#include "config/settings.h"

namespace poold::config {

// Fills in what the settings leave unsaid about this machine: its name, CPUs, memory and GPUs. It
// only reads a few small files under `root`, and opens no device, as that can take seconds.
void complete_node(NodeSettings& node, const std::filesystem::path& root = "/");

// The nearest valid name to a host's.
std::string node_name_for(std::string_view host);

}  // namespace poold::config
