#pragma once

#include "engine/state.h"
#include "node/node.h"
#include "service/term.h"
#include "store/store.h"

namespace poold::service {

// Fills a new engine from the store and its settings, and picks up the commands that the keeper has
// run in the meantime. It blocks, so it is for when nobody else wants the engine yet. Throws a
// StoreError. `term` is null unless the store is shared.
void recover(engine::State& state, store::Store& store, node::Node& node,
             const Term* term = nullptr);

}  // namespace poold::service
