#include "compiler/kernel/flow/domains.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/format.h"

#include <algorithm>

namespace npuc::flow {
namespace {

void refuse(const char *reason) {
  fail(ErrorCode::UnsupportedOnTarget, "{}", reason);
}

bool staysWithinRows(const Flow &flow, const Step &reduction) {
  const Shape &input = flow.steps[reduction.inputs.front()].shape;
  for (int axis = 0; axis + 1 < flow.rank(); ++axis)
    if (input[axis] != reduction.shape[axis] && axis != flow.contraction()->contraction.columnAxis)
      return false;
  return true;
}

void requireOneDomain(const Flow &flow, const std::vector<int> &roots, const Shape &domain) {
  const std::vector<int> layer = flow.layerOf(roots);
  for (const int index : layer) {
    const Step &step = flow.steps[index];
    const bool fixesTiles = step.kind == Step::Kind::Contract || step.kind == Step::Kind::Pool;
    if (fixesTiles && step.shape != domain)
      refuse("a convolution, product or pool shares its tiles only with work of its own shape");
    if (step.kind == Step::Kind::Pool && (flow.reducesAny(layer) || !flow.contractionsIn(layer).empty()))
      refuse("a pool shares its tiles only with elementwise work");
    if (step.kind == Step::Kind::Reduce && flow.contraction() && !staysWithinRows(flow, step))
      refuse("beside the cube, a reduction must stay within each row");
    if (step.kind != Step::Kind::Contract || step.inputs.empty())
      continue;
    const auto mayMissMap = [](const Window &window) {
      return std::max(window.padBefore, window.padAfter) >= window.span();
    };
    if (std::ranges::any_of(step.contraction.windows, mayMissMap))
      refuse("a window that can lie wholly in the padding needs its operand in GM");
    const auto isGrouped = [&](int other) { return flow.steps[other].contraction.groups > 1; };
    const std::vector<int> sources = flow.contractionsIn(flow.layerOf(step.inputs));
    // A tile of the second would start in the middle of a group, or of a fractal, of the first.
    if (isGrouped(index) &&
        (std::ranges::any_of(sources, isGrouped) ||
         (!sources.empty() && step.contraction.planes * domain.back() % kFractalRows != 0)))
      refuse("the groups of two convolutions do not line up");
    requireOneDomain(flow, step.inputs, step.contraction.leftShape);
  }
}

/// The layer has one domain before the pool, and one after it that holds only elementwise work.
void requireDomainsAround(const Flow &flow, const Step &pool, const Target &target) {
  if (target.isSplit())
    refuse("vector cores that share a tile of the cube cannot pool it");
  const std::vector<int> before = flow.layerOf(pool.inputs);
  for (const int index : flow.layerOf(flow.storedSteps())) {
    const Step &step = flow.steps[index];
    const bool isBefore = std::ranges::count(before, index) > 0;
    if (step.kind == Step::Kind::Reduce || (step.kind == Step::Kind::Pool && &step != &pool) ||
        (step.kind == Step::Kind::Contract && (!isBefore || step.contraction.windows.empty())))
      refuse("a pool after a convolution shares its tiles only with elementwise work");
  }
  if (pool.shape != flow.stores.front().shape)
    refuse("a pool shares its tiles only with work of its own shape");
  requireOneDomain(flow, pool.inputs, flow.steps[pool.inputs.front()].shape);
}

} // namespace

void requireOneDomainInEachLayer(const Flow &flow, const Target &target) {
  for (const Store &store : flow.stores)
    if (store.shape != flow.stores.front().shape)
      refuse("results of different shapes cannot share their tiles");
  if (const Step *pool = flow.poolAfterCube())
    return requireDomainsAround(flow, *pool, target);
  requireOneDomain(flow, flow.storedSteps(), flow.stores.front().shape);
}

} // namespace npuc::flow
