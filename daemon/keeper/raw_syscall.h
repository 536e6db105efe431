#pragma once

#include <unistd.h>

#include <cerrno>
#include <type_traits>

// System calls for a child that runs in the keeper's memory, beside the keeper. glibc's wrappers
// would set the keeper's errno, and it has none for clone3. Where the assembly is missing, or a
// sanitizer keeps state for each thread, children get a copy of the memory instead.
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define POOLD_CHILD_CAN_SHARE_MEMORY 1
#else
#define POOLD_CHILD_CAN_SHARE_MEMORY 0
#endif

namespace poold::keeper {

template <class Value>
long as_word(Value value) {
  if constexpr (std::is_pointer_v<Value>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

// Returns the result, or the negated error.
template <class A = long, class B = long, class C = long, class D = long>
long raw_syscall(long number, A a = 0, B b = 0, C c = 0, D d = 0) {
#if POOLD_CHILD_CAN_SHARE_MEMORY
  asm volatile("mov %4, %%r10; syscall"
               : "+a"(number)
               : "D"(as_word(a)), "S"(as_word(b)), "d"(as_word(c)), "r"(as_word(d))
               : "rcx", "r10", "r11", "memory");
  return number;
#else
  const long result = syscall(number, as_word(a), as_word(b), as_word(c), as_word(d));
  return result < 0 ? -errno : result;
#endif
}

#if POOLD_CHILD_CAN_SHARE_MEMORY
// Calls clone or clone3, whose arguments name a new stack. On that, the child calls
// `run(argument)`, which must not return.
inline long clone_onto_stack(long number, long a, long b, long d, void (*run)(void*),
                             void* argument) {
  asm volatile("mov %3, %%r10; syscall; test %%rax, %%rax; jnz 1f; mov %5, %%rdi; call *%4; hlt; 1:"
               : "+a"(number)
               : "D"(a), "S"(b), "r"(d), "b"(run), "r"(argument)
               : "rcx", "r10", "r11", "cc", "memory");
  return number;
}
#endif

}  // namespace poold::keeper
