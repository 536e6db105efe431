/* A native handler that counts the primes below the number in its payload.
 * Build it with: cc -O2 -shared -fPIC plugin.c -o primes.so */

#include <poold/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int reply(poold_call* call, const char* text, int status) {
  call->write(call, text, strlen(text));
  return status;
}

static int is_prime(unsigned long long n) {
  for (unsigned long long divisor = 2; divisor <= n / divisor; ++divisor) {
    if (n % divisor == 0) return 0;
  }
  return 1;
}

static int count_primes(poold_call* call) {
  char text[32] = {0};
  if (call->payload_size < sizeof text) memcpy(text, call->payload, call->payload_size);
  char* end = NULL;
  const unsigned long long limit = strtoull(text, &end, 10);
  if (end == text || *end != '\0') return reply(call, "the payload is not a number", 1);

  unsigned long long count = 0;
  for (unsigned long long n = 2; n < limit; ++n) {
    /* Nothing else can stop a plugin, so look often. */
    if (call->should_stop(call)) return reply(call, "stopped", 1);
    count += is_prime(n);
  }
  snprintf(text, sizeof text, "%llu", count);
  return reply(call, text, 0);
}

const poold_plugin_info poold_plugin = {POOLD_PLUGIN_ABI_VERSION, count_primes};
