#include "runtime/artifact_file.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/files.h"
#include "base/parallel.h"
#include "runtime/artifact_migration.h"
#include "runtime/artifact_schema.h"
#include "runtime/bucket_schema.h"

#include <llvm/Support/xxhash.h>

#include <cstring>

namespace npuc {
namespace {

static_assert(std::endian::native == std::endian::little, "artifacts and tensors are little-endian");

/// It also tells which message the description is.
using Magic = std::array<char, 8>;
constexpr Magic kPlanMagic = {'\x89', 'N', 'P', 'U', '\r', '\n', '\x1a', '\n'};
constexpr Magic kBucketsMagic = {'\x89', 'N', 'P', 'B', '\r', '\n', '\x1a', '\n'};

struct Header {
  Magic magic{};
  uint64_t version = kArtifactFormatVersion;
  uint64_t descriptionBytes = 0;
  uint64_t weightBytes = 0;
  uint64_t checksum = 0;
};

template <typename T>
std::string_view bytesOf(const T *items, size_t size) {
  return {reinterpret_cast<const char *>(items), size * sizeof(T)};
}

std::vector<Blob> constantsOf(const Artifact &artifact) {
  std::vector<Blob> constants;
  for (const Artifact::Buffer &buffer : artifact.buffers)
    if (buffer.storage == Artifact::Storage::Constant)
      constants.push_back(buffer.data);
  return constants;
}

/// The hash of the hashes of the description and of each constant, so that the pieces need not
/// be joined in memory.
uint64_t checksumOf(std::string_view description, const std::vector<Blob> &constants, bool keepsPages) {
  std::vector<uint64_t> hashes(constants.size() + 1, llvm::xxHash64(description));
  parallelFor(count(constants), [&](int index) {
    hashes[index + 1] = llvm::xxHash64((keepsPages ? constants[index] : constants[index].momentary()).text());
  });
  return llvm::xxHash64(bytesOf(hashes.data(), hashes.size()));
}

std::string_view paddingAfter(size_t bytes) {
  static constexpr std::array<char, kGmAlignment> zeros{};
  return {zeros.data(), (kGmAlignment - bytes % kGmAlignment) % kGmAlignment};
}

bool hasMagic(const Blob &file) {
  return file.text().starts_with(bytesOf(kPlanMagic.data(), kPlanMagic.size())) ||
         file.text().starts_with(bytesOf(kBucketsMagic.data(), kBucketsMagic.size()));
}

Header readHeader(const Blob &file) {
  if (!hasMagic(file))
    fail(ErrorCode::BadArtifact, "this is not an npuc artifact; make one with 'npuc compile'");
  Header header;
  if (file.text().size() < sizeof header)
    fail(ErrorCode::BadArtifact, "the artifact is cut short");
  std::memcpy(&header, file.data(), sizeof header);
  if (header.version == 0)
    fail(ErrorCode::BadArtifact, "the artifact is damaged: it has no format version");
  if (header.version > kArtifactFormatVersion)
    fail(ErrorCode::UnsupportedVersion,
         "the artifact has format version {}, and this npuc reads up to version {}; use a newer npuc, or "
         "compile the model again",
         header.version, kArtifactFormatVersion);
  return header;
}

/// From format 2 on, a hash of the description alone follows it.
int64_t trailerBytesOf(const Header &header) {
  return header.version > 1 ? sizeof(uint64_t) : 0;
}

void requireIntact(bool matches) {
  if (!matches)
    fail(ErrorCode::BadArtifact, "the artifact is damaged: its checksum does not match");
}

BucketSet decodeFile(const Blob &file, CallCheck checkCall, Use use) {
  const Header header = readHeader(file);
  const uint64_t size = file.size();
  const uint64_t described = sizeof header + std::min(header.descriptionBytes, size) + trailerBytesOf(header);
  const uint64_t weightsStart = described + paddingAfter(described).size();
  if (weightsStart > size || header.weightBytes != size - weightsStart)
    fail(ErrorCode::BadArtifact, "the artifact has {} bytes, which is not what its header says", size);

  const std::string_view description = file.text().substr(sizeof header, header.descriptionBytes);
  const Blob weights =
      file.slice(static_cast<int64_t>(weightsStart), static_cast<int64_t>(header.weightBytes));
  const bool hasBuckets = header.magic == kBucketsMagic;
  BucketSet set = hasBuckets ? decodeBuckets(description, weights)
                             : BucketSet::of(decodeDescription(description, weights));
  const auto requireWeightsIntact = [&] {
    const std::vector<Blob> constants = hasBuckets ? set.weights() : constantsOf(set.buckets.front().plan);
    requireIntact(checksumOf(description, constants, /*keepsPages=*/true) == header.checksum);
  };
  const bool readsWeights = use == Use::Values || trailerBytesOf(header) == 0;
  const uint64_t hash = llvm::xxHash64(description);
  requireIntact(bytesOf(&hash, 1).starts_with(
      file.text().substr(sizeof header + description.size(), trailerBytesOf(header))));
  parallelFor(1 + count(set.buckets), [&](int job) {
    if (job > 0)
      verifyArtifact(set.buckets[job - 1].plan, checkCall);
    else if (readsWeights)
      requireWeightsIntact();
  });
  verifyBucketSet(set);
  // Such a model steers itself by the values of its weights.
  if (!readsWeights && set.buckets.front().plan.inputs.empty())
    requireWeightsIntact();
  migrate(set, header.version);
  return set;
}

void save(const Magic &magic, const std::string &description, const std::vector<Blob> &constants,
          const std::filesystem::path &path) {
  Header header{.magic = magic,
                .descriptionBytes = description.size(),
                .checksum = checksumOf(description, constants, /*keepsPages=*/false)};
  const uint64_t hash = llvm::xxHash64(description);
  std::vector<Blob> pieces = {Blob::viewOf(bytesOf(&header, 1)), Blob::viewOf(description),
                              Blob::viewOf(bytesOf(&hash, 1)),
                              Blob::viewOf(paddingAfter(sizeof header + description.size() + sizeof hash))};
  for (const Blob &constant : constants) {
    pieces.insert(pieces.end(), {constant, Blob::viewOf(paddingAfter(constant.size()))});
    header.weightBytes += roundUp(constant.size(), kGmAlignment);
  }
  writeFile(path, pieces);
}

} // namespace

bool isArtifactFile(const std::filesystem::path &path) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent) && hasMagic(readFile(path));
}

void saveArtifact(const Artifact &artifact, const std::filesystem::path &path) {
  save(kPlanMagic, encodeDescription(artifact), constantsOf(artifact), path);
}

void saveBuckets(const BucketSet &set, const std::filesystem::path &path) {
  if (set.isSinglePlan())
    return saveArtifact(set.buckets.front().plan, path);
  save(kBucketsMagic, encodeBuckets(set), set.weights(), path);
}

BucketSet loadBuckets(const std::filesystem::path &path, CallCheck checkCall, Use use) {
  const Blob file = readFile(path);
  return withContext([&] { return path.string(); }, [&] { return decodeFile(file, checkCall, use); });
}

Artifact loadArtifact(const std::filesystem::path &path, CallCheck checkCall) {
  BucketSet set = loadBuckets(path, checkCall);
  if (set.buckets.size() > 1 && set.buckets.back().plan.states.empty())
    fail(ErrorCode::BadArtifact, "'{}' holds {} buckets, where one plan is needed", path.string(),
         set.buckets.size());
  return std::move(set.buckets.back().plan);
}

} // namespace npuc
