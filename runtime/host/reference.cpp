#include "runtime/host/reference.h"

#include "base/limits.h"

namespace npuc::host {

Reference findReference(std::string_view op) {
  static const References all = [] {
    References merged;
    for (const auto family :
         {boundedReferences, contractionReferences, elementwiseReferences, functionReferences,
          logicReferences, movementReferences, normalizationReferences, rankingReferences,
          reductionReferences, samplingReferences, scanReferences, signalReferences})
      merged.merge(family());
    return merged;
  }();
  const auto found = all.find(op);
  return found == all.end() ? nullptr : found->second;
}

Tensor apply(Reference reference, const Call &call) {
  if (tableSize(call.resultShape) == 0)
    return Tensor::filled(call.resultDType, call.resultShape, 0);
  return reference(call);
}

} // namespace npuc::host
