#include "simulator/isa/machine.h"

#include "base/format.h"

namespace npuc::isa {

const std::vector<std::string> &memoryNames() {
  static const std::vector<std::string> names = {"l1", "l0a", "l0b", "l0c", "ub", "bt", "fb", "gm"};
  return names;
}

const std::vector<std::string> &pipeNames() {
  static const std::vector<std::string> names = {"scalar", "mte2", "mte1", "cube",
                                                 "vector", "mte3", "fix",  "all"};
  return names;
}

const std::vector<std::string> &pathNames() {
  static const std::vector<std::string> names = {"gm_to_l1",  "gm_to_l1_nz", "gm_to_l0",  "gm_to_ub",
                                                 "l1_to_l0a", "l1_to_l0b",   "l1_to_ub",  "l1_to_tables",
                                                 "l1_to_gm",  "l0c_to_ub",   "l0c_to_l1", "l0c_to_gm",
                                                 "ub_to_l0c", "ub_to_l1",    "ub_to_gm"};
  return names;
}

const std::vector<std::string> &scopeNames() {
  static const std::vector<std::string> names = {"all", "siblings", "group"};
  return names;
}

} // namespace npuc::isa
