#include "base/format.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace npuc {
namespace {

const std::vector<std::string> kLayoutNames = {"ND", "NC1HWC0", "FRACTAL_NZ", "FRACTAL_Z"};

/// A box of elements that is strided both in the logical tensor and in its storage.
struct Piece {
  Shape shape;
  int64_t logicalOffset;
  Strides logicalStrides;
  int64_t storedOffset;
  Strides storedStrides;
};
using PieceVisitor = std::function<void(const Piece &)>;

/// One piece for each C1 index.
void visitActivationPieces(const Shape &logical, const Format &format, const PieceVisitor &visit) {
  const int axis = format.splitAxis(count(logical));
  const int outerAxis = format.layout == Layout::FractalNZ ? axis - 1 : axis;
  Strides stored = denseStrides(storageShape(logical, format));
  const int64_t outerStride = stored[outerAxis];
  stored.erase(stored.begin() + outerAxis);
  std::rotate(stored.begin() + axis, stored.end() - 1, stored.end());

  Piece piece{logical, 0, denseStrides(logical), 0, stored};
  for (int64_t first = 0; first < logical[axis]; first += format.c0) {
    piece.shape[axis] = std::min(format.c0, logical[axis] - first);
    piece.logicalOffset = first * piece.logicalStrides[axis];
    piece.storedOffset = first / format.c0 * outerStride;
    visit(piece);
  }
}

/// One piece of [taps, outputs, inputs] for each run of a group's inputs within one C0.
void visitWeightPieces(const Shape &logical, const Format &format, const PieceVisitor &visit) {
  const MergedGroups merged = mergeGroups(logical, format);
  const Strides stored = denseStrides(storageShape(logical, format));
  const int64_t outputs = logical[0] / format.groups;
  const int64_t inputs = logical[1];
  const int64_t taps = logical[2] * logical[3];
  for (int64_t group = 0; group < format.groups; ++group) {
    const int64_t place = group % merged.size;
    const int64_t groupStart = group / merged.size * stored[0] + place * outputs * format.c0;
    for (int64_t input = 0; input < inputs;) {
      const int64_t channel = place * inputs + input;
      const int64_t run = std::min(inputs - input, format.c0 - channel % format.c0);
      visit({.shape = {taps, outputs, run},
             .logicalOffset = (group * outputs * inputs + input) * taps,
             .logicalStrides = {1, inputs * taps, taps},
             .storedOffset = groupStart + channel / format.c0 * taps * stored[1] + channel % format.c0,
             .storedStrides = {stored[1], format.c0, 1}});
      input += run;
    }
  }
}

void visitPieces(const Shape &logical, const Format &format, const PieceVisitor &visit) {
  // An empty tensor may still have billions of channels or groups.
  if (elementCount(logical) == 0)
    return;
  if (format.layout == Layout::FractalZ)
    visitWeightPieces(logical, format, visit);
  else
    visitActivationPieces(logical, format, visit);
}

void requireSuitable(const Shape &logical, const Format &format) {
  const bool suits = format.layout == Layout::FractalZ
                         ? logical.size() == 4 && logical[0] % format.groups == 0
                         : logical.size() >= 2;
  if (!suits)
    fail(ErrorCode::ShapeMismatch, "{} cannot hold the shape {}", toString(format), toString(logical));
}

} // namespace

std::string toString(const Format &format) {
  std::string text = kLayoutNames[static_cast<int>(format.layout)];
  if (!format.isPlain())
    text += fmt::format(".{}", format.c0);
  if (format.groups != 1)
    text += fmt::format(".{}", format.groups);
  return text;
}

Format parseFormat(std::string_view text) {
  const std::vector<std::string> parts = split(text, '.');
  const auto layout = std::ranges::find(kLayoutNames, parts[0]);
  if (layout == kLayoutNames.begin() && parts.size() == 1)
    return {};
  const int64_t c0 = parts.size() > 1 ? parseInteger(parts[1]).value_or(0) : 0;
  const int64_t groups = parts.size() > 2 ? parseInteger(parts[2]).value_or(0) : 1;
  if (layout == kLayoutNames.begin() || layout == kLayoutNames.end() || c0 < 1 || c0 > kBlockBytes ||
      groups < 1)
    fail(ErrorCode::BadParameter, "{} is not a format", quote(text));
  return {static_cast<Layout>(layout - kLayoutNames.begin()), c0, groups};
}

MergedGroups mergeGroups(const Shape &weights, const Format &format) {
  const int64_t outputs = weights[0] / format.groups;
  const int64_t inputs = weights[1];
  const int64_t outputUnit = std::max(kFractalRows, format.c0);
  const int64_t toFill =
      std::lcm(format.c0 / std::gcd(inputs, format.c0), outputUnit / std::gcd(outputs, outputUnit));
  const int64_t size = std::min(format.groups, toFill);
  return {size, ceilDiv(format.groups, size), roundUp(size * inputs, format.c0),
          roundUp(size * outputs, outputUnit)};
}

Shape storageShape(const Shape &logical, const Format &format) {
  if (format.isPlain())
    return logical;
  requireSuitable(logical, format);
  if (format.layout == Layout::FractalZ) {
    const MergedGroups merged = mergeGroups(logical, format);
    return {merged.count, merged.inputs / format.c0 * logical[2] * logical[3], merged.outputs, format.c0};
  }
  Shape stored = logical;
  const int rank = count(logical);
  if (format.layout == Layout::NC1HWC0) {
    stored[1] = ceilDiv(logical[1], format.c0);
  } else {
    stored[rank - 2] = ceilDiv(logical[rank - 1], format.c0);
    stored[rank - 1] = roundUp(logical[rank - 2], kFractalRows);
  }
  stored.push_back(format.c0);
  return stored;
}

Tensor pack(const Tensor &logical, const Format &format) {
  if (format.isPlain())
    return logical;
  const Shape shape = storageShape(logical.shape(), format);
  const int64_t size = byteSize(logical.dtype());
  Bytes stored(elementCount(shape) * size);
  visitPieces(logical.shape(), format, [&](const Piece &piece) {
    copyStrided(logical.dtype(), piece.shape, logical.data().data() + piece.logicalOffset * size,
                piece.logicalStrides, stored.data() + piece.storedOffset * size, piece.storedStrides);
  });
  return {logical.dtype(), shape, std::move(stored).freeze()};
}

Tensor unpack(const Tensor &stored, const Shape &logical, const Format &format) {
  if (format.isPlain())
    return stored;
  const int64_t size = byteSize(stored.dtype());
  Bytes plain(elementCount(logical) * size);
  visitPieces(logical, format, [&](const Piece &piece) {
    copyStrided(stored.dtype(), piece.shape, stored.data().data() + piece.storedOffset * size,
                piece.storedStrides, plain.data() + piece.logicalOffset * size, piece.logicalStrides);
  });
  return {stored.dtype(), logical, std::move(plain).freeze()};
}

} // namespace npuc
