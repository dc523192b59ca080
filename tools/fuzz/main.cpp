// libFuzzer's entry points. NPUC_FUZZ names the reader.

#include "readers.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/parallel.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

namespace {

const npuc::fuzz::Reader *reader = nullptr;

/// Low enough that an input which is merely large ends soon.
void lowerLimits() {
  using npuc::Limit;
  npuc::setLimit(Limit::TensorBytes, 4 << 20);
  npuc::setLimit(Limit::Nodes, 1000);
  npuc::setLimit(Limit::Instructions, 20'000);
  npuc::setLimit(Limit::LoopPasses, 20);
}

} // namespace

extern "C" int LLVMFuzzerInitialize(int * /*argc*/, char *** /*argv*/) {
  const char *name = std::getenv("NPUC_FUZZ");
  if (!name || !npuc::fuzz::readers().contains(name)) {
    for (const auto &entry : npuc::fuzz::readers())
      std::cerr << "NPUC_FUZZ=" << entry.first << '\n';
    std::exit(2);
  }
  reader = &npuc::fuzz::readers().at(name);
  lowerLimits();
  npuc::setThreadLimit(1);
  npuc::setLogLevel(npuc::LogLevel::Silent);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const std::string path =
      std::filesystem::temp_directory_path() / fmt::format("npuc-fuzz-{}", getpid());
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char *>(data), static_cast<int64_t>(size));
  try {
    reader->read(path);
  } catch (const npuc::Error &error) {
    if (error.code() == npuc::ErrorCode::Internal)
      throw;
  }
  std::filesystem::remove(path);
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  std::mt19937_64 random(seed);
  if (random() % 10 != 0) {
    const std::string mutated = reader->mutate({reinterpret_cast<const char *>(data), size}, random);
    if (mutated.size() <= capacity)
      return mutated.copy(reinterpret_cast<char *>(data), capacity);
  }
  return LLVMFuzzerMutate(data, size, capacity);
}
