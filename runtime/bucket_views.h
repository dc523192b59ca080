#pragma once

#include "runtime/bucket_session.h"

namespace npuc {

// A set of buckets as the one artifact that reports take.

/// The target and the ports of the buckets, with -1 for each extent that varies. It cannot be run.
Artifact commonInterface(const BucketSet &set);

/// What the reports on a run read: the outputs as they were given back, and the kernels of the pieces
/// as `BucketRun` numbers them.
Artifact reportedPlan(const BucketSet &set, const BucketRun &run);

} // namespace npuc
