#pragma once

#include "base/attributes.h"
#include "base/tensor.h"

#include <map>
#include <string>
#include <vector>

namespace npuc::host {

/// One use of an operator, whose types and attributes have passed shape inference.
struct Call {
  std::vector<Tensor> inputs;
  const Attributes &attributes;
  DType resultDType;
  Shape resultShape;

  template <typename T>
  Tensor result(const std::vector<T> &values) const {
    return Tensor::from(resultDType, resultShape, values);
  }
};

/// The plain meaning of an operator on logical tensors. It folds constants, and compiled code is
/// tested against it.
using Reference = Tensor (*)(const Call &call);
using References = std::map<std::string, Reference, std::less<>>;

/// Null if the operator has none, and means what its decomposition does.
Reference findReference(std::string_view op);

/// Calls the reference, if the result has elements and is within the limit on tensors.
Tensor apply(Reference reference, const Call &call);

References boundedReferences();
References contractionReferences();
References elementwiseReferences();
References logicReferences();
References movementReferences();
References functionReferences();
References normalizationReferences();
References rankingReferences();
References scanReferences();
References reductionReferences();
References samplingReferences();
References signalReferences();

} // namespace npuc::host
