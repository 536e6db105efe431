#pragma once

#include "engine/state.h"

// How many more nodes the queued tasks could use. A task counts only if a node is all that it
// lacks: not while its pool is paused or has all its workers busy, or while its key holds it back.
namespace poold::engine {

// What a node of some kind turned out to be like.
struct Sample {
  v1::Node offer;
  model::NodeFacts facts;
  std::optional<Duration> life;  // From its joining to its end time, if it has one.
};

// A kind of node that could be started.
struct Prospect {
  std::vector<std::string> pools;
  std::size_t most = SIZE_MAX;
  std::optional<Sample> sample;
  // Without a sample, it is taken to run any task that requires only these labels. If its slots
  // are unknown too, one node is asked for, to find out.
  std::map<std::string, std::string> labels;
  std::size_t slots = 0;
};

struct Demand {
  std::size_t nodes = 0;  // Up to the prospect's `most`.
  // The most time that one of the tasks which it could run needs. Zero if there is no such task.
  Duration longest{};
};

// For each prospect. A task counts for the first that has room for it.
std::vector<Demand> demand_for(const State& state, std::span<const Prospect> prospects);

// For each pool: its remote nodes that are busy, and as many more as its queue could use, if they
// were like the one that was heard from last.
std::map<std::string, std::size_t> wanted_nodes(const State& state);

}  // namespace poold::engine
