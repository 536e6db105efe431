/* A native poold handler: a shared object that defines `poold_plugin`. This header is all it
 * needs; it links against nothing of poold's.
 *
 * A plugin built for an ABI version loads in every later poold. Members are only ever added to the
 * end of poold_call, under a new version. */
#ifndef POOLD_PLUGIN_H
#define POOLD_PLUGIN_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define POOLD_PLUGIN_ABI_VERSION 1

/* Valid until the handler returns. */
typedef struct poold_call {
  uint64_t task_id;
  const void* payload;
  size_t payload_size;
  /* Appends to the result, or to the reason if the handler goes on to fail. One thread at a time.
   */
  void (*write)(struct poold_call* call, const void* data, size_t size);
  /* Non-zero once the task is cancelled, timed out or interrupted. Return soon after. */
  int (*should_stop)(const struct poold_call* call);
} poold_call;

typedef struct poold_plugin_info {
  uint32_t abi_version; /* POOLD_PLUGIN_ABI_VERSION */
  /* Called on many threads at once. Returns 0 for success. */
  int (*handle)(poold_call* call);
} poold_plugin_info;

extern __attribute__((visibility("default"))) const poold_plugin_info poold_plugin;

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
