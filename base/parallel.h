#pragma once

#include <functional>

namespace npuc {

/// Caps the host threads of the whole process. Zero means one per processor.
void setThreadLimit(int threads);

/// Caps those that help with `work`. Zero adds no cap.
void withThreadLimit(int threads, const std::function<void()> &work);

/// Runs `body(0)` to `body(count - 1)` on several threads, which start them in that order. If some fail, the
/// error of the lowest index is thrown, so that messages do not depend on the number of threads.
void parallelFor(int count, const std::function<void(int)> &body);

} // namespace npuc
