#include "base/scanner.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace npuc {
namespace {

bool isWordCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.';
}

} // namespace

void Scanner::descend() {
  withContext([&] { return fmt::format("line {}", line()); },
              [&] { requireWithin(Limit::Nesting, ++depth_); });
}

void Scanner::skipSpace() {
  while (position_ < text_.size()) {
    if (text_[position_] == '#')
      position_ = std::min(text_.find('\n', position_), text_.size());
    else if (std::isspace(static_cast<unsigned char>(text_[position_])) != 0)
      ++position_;
    else
      return;
  }
}

std::string_view Scanner::rest() {
  skipSpace();
  return text_.substr(position_);
}

std::string_view Scanner::nextWord() {
  const std::string_view text = rest();
  return {text.begin(), std::find_if_not(text.begin(), text.end(), isWordCharacter)};
}

bool Scanner::atEnd() {
  return rest().empty();
}

char Scanner::peek() {
  return atEnd() ? '\0' : text_[position_];
}

bool Scanner::accept(std::string_view token) {
  const bool matches = isWordCharacter(token.front()) ? nextWord() == token : rest().starts_with(token);
  if (matches)
    position_ += token.size();
  return matches;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token))
    reject(fmt::format("expected '{}'", token));
}

std::optional<std::string> Scanner::acceptKey() {
  const std::string_view key = nextWord();
  if (key.empty() || !rest().substr(key.size()).starts_with('='))
    return std::nullopt;
  position_ += key.size() + 1;
  return std::string(key);
}

std::string Scanner::word() {
  const std::string_view found = nextWord();
  if (found.empty())
    reject("expected a name");
  position_ += found.size();
  return std::string(found);
}

template <typename Number>
Number Scanner::parseNumber() {
  const std::string_view text = rest();
  Number value{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc())
    reject("expected a number");
  position_ += end - text.data();
  return value;
}

int64_t Scanner::integer() {
  return parseNumber<int64_t>();
}

double Scanner::number() {
  return parseNumber<double>();
}

bool Scanner::atInteger() {
  std::string_view text = rest();
  if (text.starts_with('-'))
    text.remove_prefix(1);
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  return digits > 0 && (digits == text.size() || !isWordCharacter(text[digits]));
}

std::string Scanner::quoted() {
  const char mark = peek();
  if (mark != '"' && mark != '\'')
    reject("expected a quoted string");
  std::string value;
  for (++position_; position_ < text_.size() && text_[position_] != mark; ++position_) {
    const std::string_view ahead = text_.substr(position_);
    if (ahead.starts_with("\\x") && ahead.size() >= 4) {
      unsigned code = 0;
      std::from_chars(ahead.data() + 2, ahead.data() + 4, code, 16);
      value += static_cast<char>(code);
      position_ += 3;
    } else if (ahead.starts_with('\\') && ahead.size() >= 2) {
      value += text_[++position_];
    } else {
      value += ahead.front();
    }
  }
  if (position_ == text_.size())
    reject("the string has no closing quote");
  ++position_;
  return value;
}

std::vector<int64_t> Scanner::integers() {
  std::vector<int64_t> values;
  expect("[");
  list("]", [&] { values.push_back(integer()); });
  return values;
}

int Scanner::line() const {
  const std::string_view read = text_.substr(0, position_);
  return 1 + static_cast<int>(std::count(read.begin(), read.end(), '\n'));
}

void Scanner::reject(std::string_view problem) const {
  std::string_view ahead = text_.substr(position_, 30);
  ahead = ahead.substr(0, ahead.find('\n'));
  fail(ErrorCode::Syntax, "line {}: {} (before '{}')", line(), problem, printable(ahead));
}

} // namespace npuc
