#include "tools/npuc/command_line.h"

#include <csignal>
#include <malloc.h>

#include <cstdint>
#include <iostream>

/// When it is loaded, the shared library of Highway 1.0 spends 2.5 ms on measuring a clock for its own
/// benchmarks, a third of npuc's start. The program's definition takes the place of the library's.
namespace hwy::platform {
[[gnu::used]] uint64_t TimerResolution() { // NOLINT(readability-identifier-naming)
  return 1;
}
} // namespace hwy::platform

int main(int argc, char **argv) {
  // Tuning frees and allocates the same large blocks many times. Returned to the system, each would
  // be faulted in again.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // A closed pipe or a file size limit is then a failed write, and not a signal.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return npuc::cli::runCommandLine({argv + 1, argv + argc}, std::cout, std::cerr);
}
