#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace npuc {

/// Reads the tokens that the textual IRs share. White space and `#` comments are skipped.
/// `accept...` consumes a token if it is next; the other readers fail with the line number.
class Scanner {
public:
  explicit Scanner(std::string_view text) : text_(text) {}

  bool atEnd();
  char peek();

  /// A word matches only as a whole; punctuation matches as a prefix.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  /// The `name` of `name=`.
  std::optional<std::string> acceptKey();

  /// Letters, digits, '_' and '.'.
  std::string word();
  int64_t integer();
  double number();
  /// Whether the number that comes next is written as an integer.
  bool atInteger();
  /// In single or double quotes.
  std::string quoted();
  /// `[1,2,3]`
  std::vector<int64_t> integers();

  /// Calls `readItem` for each comma-separated item up to and including `close`.
  template <typename ReadItem>
  void list(std::string_view close, ReadItem readItem) {
    while (!accept(close)) {
      readItem();
      if (!accept(",")) {
        expect(close);
        return;
      }
    }
  }

  /// Calls `read` one level deeper, so that a recursive reader cannot be made to overflow the stack.
  template <typename Read>
  auto nested(Read read) {
    descend();
    auto result = read();
    --depth_;
    return result;
  }

  int line() const;
  [[noreturn]] void reject(std::string_view problem) const;

private:
  void descend();
  void skipSpace();
  std::string_view rest();
  std::string_view nextWord();
  template <typename Number>
  Number parseNumber();

  std::string_view text_;
  size_t position_ = 0;
  int depth_ = 0;
};

} // namespace npuc
