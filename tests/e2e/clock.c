// Preloaded, this moves the wall clock by the nanoseconds in the file $POOLD_TEST_CLOCK, which can
// change at any time. libfaketime would do, but it hangs in a program that uses jemalloc.

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const volatile int64_t* offset;

__attribute__((constructor)) static void map_offset(void) {
  const int file = open(getenv("POOLD_TEST_CLOCK"), O_RDONLY);
  offset = mmap(NULL, sizeof *offset, PROT_READ, MAP_SHARED, file, 0);
  if (offset == MAP_FAILED) abort();
  close(file);
}

int clock_gettime(clockid_t clock, struct timespec* time) {
  const int result = (int)syscall(SYS_clock_gettime, clock, time);
  if (result == 0 && clock == CLOCK_REALTIME && offset != NULL) {
    const int64_t second = 1000000000;
    const int64_t moved = time->tv_sec * second + time->tv_nsec + *offset;
    *time = (struct timespec){moved / second, moved % second};
  }
  return result;
}
