#pragma once

namespace poold::store {

// The name of the file layer that every connection uses: SQLite's "unix-excl", with buffered writes
// to the log.
//
// "unix-excl" keeps the log's index in memory, not in a file that is made anew at each start. So a
// store opens on a full disk, and a transaction takes its locks without a system call.
//
// SQLite makes two system calls for each page that it logs, which costs a small commit nearly as
// much as its sync. The buffer makes them one for the whole commit. It relies on every commit being
// synced: that is when the pages reach the file, where other connections read them.
const char* sqlite_vfs();

}  // namespace poold::store
