#include "store/sqlite_vfs.h"

#include <sqlite3.h>

#include <cstring>
#include <memory>
#include <utility>

namespace poold::store {
namespace {

// The layer below takes less than 128 KiB in one write.
constexpr int kLogBufferBytes = 124 << 10;

sqlite3_vfs& base_vfs() {
  static sqlite3_vfs* const kBase = sqlite3_vfs_find("unix-excl");
  return *kBase;
}

// Follows the base layer's own state in an open log file, and stands in for some of its methods.
struct LogBuffer {
  const sqlite3_io_methods* base;
  sqlite3_io_methods methods;
  std::unique_ptr<char[]> bytes;  // Made at the first write, so that readers go without.
  sqlite3_int64 offset = 0;
  int size = 0;
};

LogBuffer& buffer_of(sqlite3_file* file) {
  return *reinterpret_cast<LogBuffer*>(reinterpret_cast<char*>(file) + base_vfs().szOsFile);
}

// A failure is reported as a write's, whichever method met it. The buffer is empty either way.
int flush_log(sqlite3_file* file) {
  LogBuffer& buffer = buffer_of(file);
  if (buffer.size == 0) return SQLITE_OK;
  return buffer.base->xWrite(file, buffer.bytes.get(), std::exchange(buffer.size, 0),
                             buffer.offset);
}

int write_log(sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
  LogBuffer& buffer = buffer_of(file);
  if (offset != buffer.offset + buffer.size || buffer.size + size > kLogBufferBytes) {
    if (const int result = flush_log(file); result != SQLITE_OK) return result;
  }
  if (!buffer.bytes) buffer.bytes.reset(new (std::nothrow) char[kLogBufferBytes]);
  if (!buffer.bytes) return SQLITE_IOERR_NOMEM;
  if (buffer.size == 0) buffer.offset = offset;
  std::memcpy(&buffer.bytes[buffer.size], data, size);  // A page is at most 64 KiB.
  buffer.size += size;
  return SQLITE_OK;
}

// Calls a method of the base layer, after a flush.
template <auto Method, class... Arguments>
int after_flush(sqlite3_file* file, Arguments... arguments) {
  const int result = flush_log(file);
  return result != SQLITE_OK ? result : (buffer_of(file).base->*Method)(file, arguments...);
}

// Only what this would miss is flushed, so that a query cannot fail for a transaction that was
// rolled back.
int read_log(sqlite3_file* file, void* data, int size, sqlite3_int64 offset) {
  const LogBuffer& buffer = buffer_of(file);
  if (offset + size <= buffer.offset) return buffer.base->xRead(file, data, size, offset);
  return after_flush<&sqlite3_io_methods::xRead>(file, data, size, offset);
}

// What is still buffered was never committed.
int close_log(sqlite3_file* file) {
  file->pMethods = buffer_of(file).base;
  std::destroy_at(&buffer_of(file));
  return file->pMethods->xClose(file);
}

int open_buffered(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags,
                  int* opened_as) {
  const int result = base_vfs().xOpen(&base_vfs(), name, file, flags, opened_as);
  if (result != SQLITE_OK || (flags & SQLITE_OPEN_WAL) == 0) return result;
  sqlite3_io_methods& methods =
      (new (&buffer_of(file)) LogBuffer{file->pMethods, *file->pMethods})->methods;
  methods.xWrite = &write_log;
  methods.xRead = &read_log;
  methods.xClose = &close_log;
  methods.xSync = &after_flush<&sqlite3_io_methods::xSync>;
  methods.xTruncate = &after_flush<&sqlite3_io_methods::xTruncate>;
  methods.xFileSize = &after_flush<&sqlite3_io_methods::xFileSize>;
  file->pMethods = &methods;
  return SQLITE_OK;
}

}  // namespace

const char* sqlite_vfs() {
  static const char* const kName = [] {
    static sqlite3_vfs vfs = base_vfs();
    vfs.zName = "poold";
    vfs.szOsFile += sizeof(LogBuffer);
    vfs.xOpen = &open_buffered;
    sqlite3_vfs_register(&vfs, /*makeDflt=*/0);
    return vfs.zName;
  }();
  return kName;
}

}  // namespace poold::store
