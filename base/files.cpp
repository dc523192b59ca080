#include "base/files.h"

#include "base/error.h"
#include "base/limits.h"

#include <llvm/Support/Error.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/raw_ostream.h>

#include <algorithm>
#include <fstream>

namespace npuc {
namespace {

[[noreturn]] void failToWrite(const std::filesystem::path &path, const std::string &reason) {
  fail(ErrorCode::Io, "cannot write '{}': {}", path.string(), reason);
}

std::error_code writePieces(llvm::raw_fd_ostream &stream, const std::vector<std::string_view> &pieces) {
  for (const std::string_view piece : pieces)
    stream << piece;
  stream.flush();
  const std::error_code status = stream.error();
  stream.clear_error();
  return status;
}

/// Renaming over a device or a pipe, such as /dev/null, would replace it.
void writeInPlace(const std::filesystem::path &path, const std::vector<std::string_view> &pieces) {
  std::error_code status;
  llvm::raw_fd_ostream stream(path.string(), status);
  if (!status)
    status = writePieces(stream, pieces);
  if (status)
    failToWrite(path, status.message());
}

/// A pipe or a device does not tell its size, and may have no end.
Blob readStream(const std::filesystem::path &path, Limit limit) {
  std::ifstream stream(path, std::ios::binary);
  const auto contents = std::make_shared<std::string>();
  for (std::string chunk(1 << 16, '\0'); stream;) {
    contents->append(chunk, 0, stream.read(chunk.data(), std::ssize(chunk)).gcount());
    withContext([&] { return path.string(); }, [&] { requireWithin(limit, std::ssize(*contents)); });
  }
  if (!stream.eof())
    fail(ErrorCode::Io, "cannot read '{}': {}", path.string(), std::generic_category().message(errno));
  return {contents, std::as_bytes(std::span(*contents))};
}

Blob readAny(const std::filesystem::path &path, Limit limitOnStream) {
  if (std::error_code absent; std::filesystem::is_other(path, absent))
    return readStream(path, limitOnStream);
  auto file = llvm::MemoryBuffer::getFile(path.string(), /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!file)
    fail(ErrorCode::Io, "cannot read '{}': {}", path.string(), file.getError().message());
  const std::shared_ptr<const llvm::MemoryBuffer> owner = std::move(*file);
  return {owner, std::as_bytes(std::span(owner->getBufferStart(), owner->getBufferSize()))};
}

} // namespace

Blob readFile(const std::filesystem::path &path) {
  return readAny(path, Limit::PipedBytes);
}

std::string readText(const std::filesystem::path &path) {
  constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";
  const Blob file = readAny(path, Limit::TextBytes);
  withContext([&] { return path.string(); }, [&] { requireWithin(Limit::TextBytes, file.size()); });
  std::string text(file.text().substr(file.text().starts_with(byteOrderMark) ? byteOrderMark.size() : 0));
  if (text.find('\0') != std::string::npos)
    fail(ErrorCode::Syntax, "'{}' is not UTF-8 text; save it in that encoding", path.string());
  if (text.find('\n') == std::string::npos)
    std::ranges::replace(text, '\r', '\n');
  return text;
}

void writeFile(const std::filesystem::path &path, const std::vector<std::string_view> &pieces) {
  if (std::error_code absent; std::filesystem::is_other(path, absent))
    return writeInPlace(path, pieces);

  // Renaming over a link would replace it, and leave its file stale.
  std::error_code unresolved;
  const std::filesystem::path place = std::filesystem::weakly_canonical(path, unresolved);
  if (unresolved)
    failToWrite(path, unresolved.message());
  auto temporary = llvm::sys::fs::TempFile::create((place.parent_path() / ".npuc-%%%%%%%%.tmp").string());
  if (!temporary)
    failToWrite(path, llvm::toString(temporary.takeError()));
  llvm::raw_fd_ostream stream(temporary->FD, /*shouldClose=*/false);
  if (const std::error_code status = writePieces(stream, pieces)) {
    llvm::consumeError(temporary->discard());
    failToWrite(path, status.message());
  }
  if (llvm::Error status = temporary->keep(place.string()))
    failToWrite(path, llvm::toString(std::move(status)));
}

void writeFile(const std::filesystem::path &path, std::string_view contents) {
  writeFile(path, std::vector{contents});
}

void createFolder(const std::filesystem::path &path) {
  std::error_code status;
  std::filesystem::create_directories(path, status);
  if (status)
    fail(ErrorCode::Io, "cannot create the folder '{}': {}", path.string(), status.message());
}

} // namespace npuc
