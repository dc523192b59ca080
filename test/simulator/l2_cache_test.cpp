// L2 keeps extents of lines. Here it is held to a cache that takes one line at a time.

#include "base/arithmetic.h"
#include "simulator/timing/l2_cache.h"
#include "support/checks.h"
#include "support/property.h"

#include <bit>
#include <list>
#include <set>

using namespace npuc;
using namespace npuc::test;
using sim::L2Cache;

namespace {

class CacheOfLines {
public:
  CacheOfLines(int64_t lines, double earlyWriteBack) : capacity_(lines), earlyWriteBack_(earlyWriteBack) {}

  L2Cache::Traffic access(const isa::Range &range, uint32_t transfer, uint32_t oldestActive) {
    L2Cache::Traffic traffic;
    for (const Request &request : requestsOf(range)) {
      Line &line = use(request.line, traffic);
      traffic.requestedBytes += request.bytes;
      if (const int64_t absent = bytesOf(request.sectors & ~line.present); range.reads && absent > 0) {
        ++traffic.misses;
        traffic.missedBytes += std::max(request.bytes, absent);
        traffic.fetchedBytes += absent;
        line.fetchedBy = transfer;
      }
      if (range.reads && line.fetchedBy >= oldestActive && line.fetchedBy != transfer)
        traffic.fetchedBy.push_back(line.fetchedBy);
      line.present |= request.sectors;
      if (range.writes)
        write(line, request.sectors, traffic);
    }
    return traffic;
  }

  L2Cache::Traffic bypass(const isa::Range &range) {
    L2Cache::Traffic traffic;
    for (const Request &request : requestsOf(range)) {
      const auto line = std::ranges::find(lines_, request.line, &Line::number);
      if (line == lines_.end())
        continue;
      traffic.writtenBackBytes += range.reads ? bytesOf(line->dirty & request.sectors) : 0;
      line->dirty &= ~request.sectors;
      if (range.writes && (line->present &= ~request.sectors) == 0)
        lines_.erase(line);
    }
    return traffic;
  }

  int64_t dirtyBytes() const {
    int64_t bytes = 0;
    for (const Line &line : lines_)
      bytes += bytesOf(line.dirty);
    return bytes;
  }

private:
  struct Line {
    int64_t number;
    uint32_t present = 0;
    uint32_t dirty = 0;
    uint32_t fetchedBy = 0;
  };
  struct Request {
    int64_t line;
    uint32_t sectors;
    int64_t bytes;
  };

  static int64_t bytesOf(uint32_t sectors) { return std::popcount(sectors) * L2Cache::kSectorBytes; }

  static std::vector<Request> requestsOf(const isa::Range &range) {
    std::vector<Request> requests;
    range.forEachRun([&](int64_t start, int64_t bytes) {
      for (int64_t first = start; first < start + bytes;) {
        const int64_t end = std::min(start + bytes, roundUp(first + 1, L2Cache::kLineBytes));
        Request request{first / L2Cache::kLineBytes, 0, start % kBlockBytes == 0 ? 128 : 512};
        while (request.bytes < end - first)
          request.bytes *= 2;
        for (; first < end; ++first)
          request.sectors |= 1U << (first % L2Cache::kLineBytes / L2Cache::kSectorBytes);
        requests.push_back(request);
      }
    });
    return requests;
  }

  Line &use(int64_t number, L2Cache::Traffic &traffic) {
    if (const auto line = std::ranges::find(lines_, number, &Line::number); line != lines_.end()) {
      lines_.splice(lines_.end(), lines_, line);
      return *line;
    }
    if (std::ssize(lines_) == capacity_) {
      traffic.writtenBackBytes += bytesOf(lines_.front().dirty);
      lines_.pop_front();
    }
    return lines_.emplace_back(Line{number});
  }

  void write(Line &line, uint32_t sectors, L2Cache::Traffic &traffic) {
    owed_ += earlyWriteBack_ * static_cast<double>(bytesOf(sectors & ~line.dirty));
    line.dirty |= sectors;
    for (auto older = lines_.begin(); older != lines_.end() && owed_ >= L2Cache::kLineBytes; ++older) {
      const int64_t bytes = bytesOf(std::exchange(older->dirty, 0));
      traffic.writtenBackBytes += bytes;
      owed_ -= static_cast<double>(bytes);
    }
  }

  std::list<Line> lines_;
  int64_t capacity_;
  double earlyWriteBack_;
  double owed_ = 0;
};

auto figuresOf(const L2Cache::Traffic &traffic) {
  return std::tuple(traffic.requestedBytes, traffic.missedBytes, traffic.misses, traffic.fetchedBytes,
                    traffic.writtenBackBytes, std::set(traffic.fetchedBy.begin(), traffic.fetchedBy.end()));
}

isa::Range drawBursts(Random &random) {
  const auto unit = random.pick<int64_t>({512, 32, 1});
  const int64_t bytes = unit * random.between(1, random.oneIn(8) ? 100 : 12);
  const int64_t kind = random.between(0, 4);
  return {.reads = kind <= 2,
          .writes = kind >= 2,
          .start = unit * random.between(0, 32768 / unit),
          .bytes = bytes,
          .inner = {random.between(1, 4), bytes + unit * random.between(0, 8)}};
}

} // namespace

TEST_CASE("L2's extents hit, miss and write back as single lines would", "[timing]") {
  forAll(400, [](Random &random) {
    const auto lines = random.pick<int64_t>({2, 9, 40, 150});
    const double earlyWriteBack = random.pick({0.0, 0.32, 1.0});
    L2Cache cache(lines * L2Cache::kLineBytes, 1 << 20, earlyWriteBack);
    CacheOfLines model(lines, earlyWriteBack);
    uint32_t transfer = 4;
    random.repeat(1, 80, [&] {
      const isa::Range range = drawBursts(random);
      ++transfer;
      if (random.oneIn(8))
        RC_ASSERT(figuresOf(cache.bypass(range)) == figuresOf(model.bypass(range)));
      else
        RC_ASSERT(figuresOf(cache.access(range, transfer, transfer - 4)) ==
                  figuresOf(model.access(range, transfer, transfer - 4)));
      RC_ASSERT(cache.cleaning().writtenBackBytes == model.dirtyBytes());
    });
  });
}
