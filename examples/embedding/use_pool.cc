// The thread pool by itself, with no daemon.

#include <poold/pool/thread_pool.h>

#include <iostream>

int main() {
  poold::ThreadPool pool({.core = 2, .max = 4, .queue = 3, .policy = poold::Policy::kCallerRuns});
  std::vector<std::future<int>> squares;
  for (int n = 1; n <= 10; ++n) squares.push_back(pool.submit([n] { return n * n; }));
  int sum = 0;
  for (auto& square : squares) sum += square.get();
  std::cout << sum << '\n';
}
