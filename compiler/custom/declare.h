#pragma once

#include "compiler/custom/operator.h"

namespace npuc::custom {

/// Adds the operator to the registry and to the importer, for the rest of the process.
void declare(Operator op);

} // namespace npuc::custom
