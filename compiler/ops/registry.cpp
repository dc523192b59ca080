#include "compiler/ops/registry.h"

#include "base/error.h"
#include "base/text.h"
#include "compiler/ops/bounded.h"

#include <algorithm>

namespace npuc::ops {

const std::vector<ir::OpDef> &allOps() {
  static const std::vector<ir::OpDef> all = [] {
    std::vector<ir::OpDef> merged;
    for (const auto family :
         {attentionOps, recurrentOps,    contractionOps, controlOps,        elementwiseOps,   indexingOps,
          lpNormOps,    logicOps,        movementOps,    functionOps,       normalizationOps, rankingOps,
          scanOps,      trigonometryOps, quantizedOps,   reductionOps,      regionOps,        samplingOps,
          signalOps,    windowOps,       boundedOps,     convolutionFormOps})
      std::ranges::move(family(), std::back_inserter(merged));
    std::ranges::sort(merged, {}, &ir::OpDef::name);
    return merged;
  }();
  return all;
}

const ir::OpDef &opNamed(std::string_view name) {
  const auto found = std::ranges::lower_bound(allOps(), name, {}, &ir::OpDef::name);
  if (found != allOps().end() && found->name == name)
    return *found;
  std::vector<std::string> names;
  for (const ir::OpDef &op : allOps())
    names.push_back(op.name);
  fail(ErrorCode::UnknownName, "there is no operator {}{}", quote(name), suggestion(name, names));
}

} // namespace npuc::ops
