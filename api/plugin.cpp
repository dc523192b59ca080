#include "api/plugin.h"

#include "base/files.h"
#include "compiler/custom/declare.h"
#include "compiler/custom/guarded.h"

#include <dlfcn.h>

#include <algorithm>
#include <set>

namespace npuc {
namespace {

namespace fs = std::filesystem;

constexpr const char *kOwnVersion = NPUC_VERSION "+" NPUC_HEADERS_HASH;

std::vector<fs::path> librariesAt(const fs::path &path) {
  std::error_code status;
  if (!fs::is_directory(path, status))
    return {path};
  std::vector<fs::path> libraries;
  for (const fs::path &file : fs::directory_iterator(path, status))
    if (file.extension() == ".so" && !file.filename().string().starts_with('.'))
      libraries.push_back(file);
  if (libraries.empty())
    fail(ErrorCode::BadPlugin, "the folder '{}' holds no .so file", path.string());
  std::ranges::sort(libraries);
  return libraries;
}

/// In two parts, so that npuc's own library does not look like a plugin.
std::string symbolFor(const char *entry) {
  return fmt::format("npucPlugin{}", entry);
}

[[noreturn]] void refuseForeign(const fs::path &path) {
  fail(ErrorCode::BadPlugin, "'{}' is no plugin, which is a .so file built with NPUC_PLUGIN", path.string());
}

template <typename Function>
Function *entryPoint(void *library, const char *entry, const fs::path &path) {
  void *found = dlsym(library, symbolFor(entry).c_str());
  if (!found)
    refuseForeign(path);
  return reinterpret_cast<Function *>(found);
}

/// It is never closed, since the registry keeps its functions.
void load(const fs::path &path) {
  static std::set<void *> loaded;
  // Opening any other library would run its constructors.
  if (readFile(path).text().find(symbolFor("Declare")) == std::string_view::npos)
    refuseForeign(path);
  // A bare name would be looked for among the system's libraries.
  void *library = dlopen((fs::path(".") / path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    fail(ErrorCode::BadPlugin, "cannot load the plugin '{}', which must be built against npuc {}: {}",
         path.string(), NPUC_VERSION, printable(dlerror()));
  if (loaded.contains(library))
    return;
  const std::string version = entryPoint<const char *()>(library, "Version", path)();
  if (version != kOwnVersion)
    fail(ErrorCode::UnsupportedVersion,
         "the plugin '{}' was built against npuc {}; build it again against {}", path.string(),
         printable(version), kOwnVersion);
  custom::guarded("the plugin " + path.string(), entryPoint<void()>(library, "Declare", path));
  loaded.insert(library);
}

} // namespace

void declareOperator(custom::Operator op) {
  custom::declare(std::move(op));
}

void loadPlugins(const fs::path &path) {
  std::ranges::for_each(librariesAt(path), load);
}

} // namespace npuc
