#pragma once

#include <map>
#include <string>

#include "exec/executor.h"

// What commands and warm workers have in common.
namespace poold::exec {

// A request with the pool's user, the kill grace, and the whole environment: PATH, HOME, LANG,
// USER and LOGNAME, then the pool's variables, then `own`. Throws std::runtime_error if the user is
// unknown.
keeper::Spawn spawn_request(const PoolProfile& pool, const config::Settings& settings,
                            const std::map<std::string, std::string>& own);

// Why this keeper cannot run the command as it asks, or empty.
std::string why_keeper_is_too_old(const v1::Command& command, const keeper::Welcome& keeper);

// "exited with code 3", "killed by SIGSEGV", or the keeper's account of a failure.
std::string describe(const keeper::Exit& exit);

// Notes in the attempt how large its output is, and where.
void note_output(const Assignment& assignment, std::uint64_t size, const std::string& small_log,
                 stored::Attempt& attempt);

}  // namespace poold::exec
