#include "base/staged_file.h"

#include "base/error.h"
#include "base/job.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <llvm/Support/Process.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/raw_ostream.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

namespace npuc {
namespace {

namespace fs = std::filesystem;

constexpr unsigned kPrivate = 0600;
/// Less the user's umask.
constexpr unsigned kOpen = 0666;

std::error_code statusOf(int result) {
  return result == 0 ? std::error_code() : std::error_code(errno, std::generic_category());
}

/// Closes the stream too, since some file systems report a full disk only then.
std::error_code writePieces(llvm::raw_fd_ostream &stream, const std::vector<Blob> &pieces) {
  // Linux caches large aligned writes in large folios, which a reader then maps several times as fast.
  stream.SetBufferSize(1 << 20);
  for (const Blob &piece : pieces)
    stream << piece.momentary().text();
  stream.close();
  const std::error_code status = stream.error();
  stream.clear_error();
  return status;
}

/// Even to a file that does not exist yet. The links must not form a loop.
fs::path throughLinks(fs::path path) {
  for (std::error_code absent; fs::is_symlink(path, absent);)
    path = path.parent_path() / fs::read_symlink(path);
  return path;
}

/// Returns false if the file may be left with another access list than the earlier one.
bool copyAccessList(const fs::path &earlier, int descriptor) {
  constexpr const char *attribute = "system.posix_acl_access";
  std::vector<char> list(XATTR_SIZE_MAX);
  const ssize_t size = getxattr(earlier.c_str(), attribute, list.data(), list.size());
  if (size >= 0)
    return fsetxattr(descriptor, attribute, list.data(), size, 0) == 0;
  // The folder may have given it one.
  return fremovexattr(descriptor, attribute) == 0 || errno == ENODATA || errno == ENOTSUP;
}

/// Where something cannot be copied, the file stays more private than the earlier one.
void copyPermissions(const fs::path &earlier, const struct stat &status, int descriptor) {
  const bool hasGroup = fchown(descriptor, status.st_uid, status.st_gid) == 0 ||
                        fchown(descriptor, static_cast<uid_t>(-1), status.st_gid) == 0;
  const bool isSameCircle = hasGroup && copyAccessList(earlier, descriptor);
  fchmod(descriptor, status.st_mode & (isSameCircle ? ACCESSPERMS : S_IRWXU | S_IRWXO));
}

std::error_code swapFiles(const fs::path &first, const fs::path &second) {
  return statusOf(renameat2(AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(), RENAME_EXCHANGE));
}

std::error_code moveFile(const fs::path &from, const fs::path &to) {
  return statusOf(std::rename(from.c_str(), to.c_str()));
}

} // namespace

StagedFile::StagedFile(fs::path path) : kind_(Kind::Removal), path_(std::move(path)), place_(path_) {}

// It delegates, so that the destructor runs if it fails.
StagedFile::StagedFile(fs::path path, const std::vector<Blob> &pieces) : StagedFile(std::move(path)) {
  struct stat earlier {};
  const std::error_code absent = statusOf(stat(path_.c_str(), &earlier));
  if (absent != std::errc::no_such_file_or_directory)
    require(absent);
  if (S_ISDIR(earlier.st_mode))
    require(std::make_error_code(std::errc::is_a_directory));
  kind_ = absent || S_ISREG(earlier.st_mode) ? Kind::Regular : Kind::Special;
  if (kind_ == Kind::Special) {
    for (const Blob &piece : pieces)
      contents_ += piece.momentary().text();
    return;
  }
  place_ = throughLinks(path_);
  const int descriptor = createTemporary(absent ? kOpen : kPrivate);
  llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/true);
  if (!absent)
    copyPermissions(place_, earlier, descriptor);
  require(writePieces(stream, pieces));
}

StagedFile::~StagedFile() {
  if (temporary_.empty())
    return;
  unlink(temporary_.c_str());
  llvm::sys::DontRemoveFileOnSignal(temporary_);
}

int StagedFile::createTemporary(unsigned mode) {
  // LLVM's own temporary files would replace each % in the name of the folder too.
  const unsigned drawn = llvm::sys::Process::GetRandomNumber();
  const fs::path name = place_.parent_path() / fmt::format(".npuc-{}-{:08x}.tmp", getpid(), drawn);
  const int descriptor = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  require(statusOf(descriptor < 0 ? -1 : 0));
  temporary_ = name;
  // Whoever runs a job cancels it instead, and keeps the signals.
  if (!Job::current())
    llvm::sys::RemoveFileOnSignal(temporary_);
  return descriptor;
}

void StagedFile::require(std::error_code status) const {
  if (status)
    fail(ErrorCode::Io, "cannot write '{}': {}", path_.string(), status.message());
}

bool StagedFile::disturbsEarlierFile() const {
  std::error_code absent;
  return fs::exists(fs::symlink_status(place_, absent));
}

void StagedFile::apply() {
  isNew_ = !disturbsEarlierFile();
  if (kind_ == Kind::Special) {
    std::error_code status;
    llvm::raw_fd_ostream stream(path_.string(), status);
    require(status ? status : writePieces(stream, {Blob::viewOf(contents_)}));
  } else if (kind_ == Kind::Removal) {
    close(createTemporary(kPrivate));
    require(moveFile(place_, temporary_));
  } else if (isNew_ || swapFiles(temporary_, place_)) {
    // Not every file system can exchange two files.
    require(moveFile(temporary_, place_));
  }
}

void StagedFile::undo() noexcept {
  if (kind_ == Kind::Regular && isNew_)
    unlink(place_.c_str());
  else if (kind_ != Kind::Special)
    moveFile(temporary_, place_);
}

} // namespace npuc
