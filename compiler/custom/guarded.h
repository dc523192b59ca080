#pragma once

#include "base/error.h"
#include "base/text.h"

namespace npuc::custom {

/// Runs a plugin's code, which may throw anything.
template <typename Body>
auto guarded(const std::string &part, Body body) {
  try {
    return withContext([&] { return part; }, body);
  } catch (const Error &) {
    throw;
  } catch (const std::bad_alloc &) {
    throw;
  } catch (const std::exception &thrown) {
    fail(ErrorCode::BadPlugin, "{} fails: {}", part, printable(thrown.what()));
  } catch (...) {
    fail(ErrorCode::BadPlugin, "{} fails", part);
  }
}

} // namespace npuc::custom
