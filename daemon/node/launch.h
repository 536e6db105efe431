#pragma once

#include <filesystem>
#include <string>

#include "keeper/channel.h"
#include "model/assignment.h"
#include "node/accounts.h"
#include "node/grants.h"

// What commands and warm workers have in common.
namespace poold::node {

// For a process that is not an attempt. For the node's thread.
keeper::ProcessId next_worker_id();

// PATH, HOME, LANG, USER and LOGNAME, where they are not set.
void add_basic_variables(const Account& account, Variables& variables);

// A request with the account, the kill grace, and the whole environment: PATH, HOME, LANG, USER and
// LOGNAME, then variables_for() the grants and `own`, then POOLD_NODE.
keeper::Spawn spawn_request(const model::PoolProfile& pool, const Account& account,
                            const model::Grants& grants, Variables own);

// Empty if this keeper can run processes as local users.
std::string why_no_local_users(const keeper::Welcome& keeper);

bool has_succeeded(const keeper::Exit& exit);
// "exited with code 3", "killed by SIGSEGV", or the keeper's account of a failure.
std::string describe(const keeper::Exit& exit);

std::filesystem::path output_folder(const model::Assignment& assignment);
// Notes in the outcome how large the output is, and where.
void note_output(const model::Assignment& assignment, std::uint64_t size,
                 const std::string& small_log, model::Outcome& outcome);

// How the parts of a node hand in an attempt that has ended. The assignment's spec may be gone when
// it returns.
using OnEnd = std::function<void(const model::Assignment&, model::report::Ended)>;

inline keeper::ProcessId process_of(model::AttemptId id) { return {id.task, id.number}; }

}  // namespace poold::node
