#include "base/parallel.h"

#include "base/job.h"

#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <atomic>
#include <exception>
#include <optional>
#include <thread>
#include <vector>

namespace npuc {
namespace {

#ifdef NPUC_PLAIN_THREADS
/// ThreadSanitizer cannot see how the system's TBB library orders its tasks.
template <typename Body>
void forEachIndex(int count, const Body &body) {
  using Control = tbb::global_control;
  const int threadCount = Control::active_value(Control::max_allowed_parallelism) == 1 ? 1 : 4;
  std::vector<std::jthread> threads;
  for (int first = 0; first < std::min(count, threadCount); ++first) {
    threads.emplace_back([=, &body] {
      for (int index = first; index < count; index += threadCount)
        body(index);
    });
  }
}
#else
template <typename Body>
void forEachIndex(int count, const Body &body) {
  std::atomic<int> next = 0;
  tbb::parallel_for(0, std::min(count, tbb::this_task_arena::max_concurrency()), [&](int /*thread*/) {
    for (int index = next++; index < count; index = next++)
      body(index);
  });
}
#endif

} // namespace

void setThreadLimit(int threads) {
  static std::optional<tbb::global_control> limit;
  limit.reset();
  if (threads > 0)
    limit.emplace(tbb::global_control::max_allowed_parallelism, threads);
}

void withThreadLimit(int threads, const std::function<void()> &work) {
  if (threads == 0)
    return work();
  tbb::task_arena(std::min(threads, tbb::this_task_arena::max_concurrency())).execute(work);
}

void parallelFor(int count, const std::function<void(int)> &body) {
  std::vector<std::exception_ptr> errors(count);
  Job *job = Job::current();
  forEachIndex(count, [&](int index) {
    const Job::Scope scope(job);
    try {
      stopIfCancelled();
      body(index);
    } catch (...) {
      errors[index] = std::current_exception();
    }
  });
  for (const std::exception_ptr &error : errors)
    if (error)
      std::rethrow_exception(error);
}

} // namespace npuc
