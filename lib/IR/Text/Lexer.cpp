#include "Text/Lexer.h"

#include "Text/Syntax.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <charconv>

namespace gradfuse {

template <class Number> Number parseNumber(std::string_view word) {
  Number number{};
  const char *end = word.data() + word.size();
  const auto parsed = std::from_chars(word.data(), end, number);
  if (parsed.ec != std::errc() || parsed.ptr != end)
    fail("expected {} in range, found {}", std::is_integral_v<Number> ? "an integer" : "a number",
         quote(word));
  return number;
}

template float parseNumber(std::string_view word);
template double parseNumber(std::string_view word);
template std::int64_t parseNumber(std::string_view word);
template std::uint64_t parseNumber(std::string_view word);

char Lexer::peek() {
  while (position_ < text_.size()) {
    if (text_.substr(position_).starts_with("//"))
      position_ = std::min(text_.find_first_of("\r\n", position_), text_.size());
    else if (llvm::isSpace(text_[position_]))
      ++position_;
    else
      break;
  }
  tokenStart_ = position_;
  return position_ < text_.size() ? text_[position_] : '\0';
}

std::string_view Lexer::nextWord() {
  peek();
  std::size_t end = position_;
  while (end < text_.size() && isWordLetter(text_[end]) && !text_.substr(end).starts_with("//"))
    ++end;
  return text_.substr(position_, end - position_);
}

bool Lexer::accept(char symbol) {
  const bool found = peek() == symbol;
  position_ += found ? 1 : 0;
  return found;
}

bool Lexer::accept(std::string_view keyword) {
  const bool found = nextWord() == keyword;
  position_ += found ? keyword.size() : 0;
  return found;
}

void Lexer::failExpecting(std::string_view what) {
  const std::string_view found = nextWord();
  if (atEnd())
    fail("expected {}, but the text ends", what);
  fail("expected {}, found {}", what, quote(found.empty() ? text_.substr(position_, 1) : found));
}

void Lexer::expect(char symbol) {
  if (!accept(symbol))
    failExpecting(quote({&symbol, 1}));
}

void Lexer::expect(std::string_view keyword) {
  if (!accept(keyword))
    failExpecting(quote(keyword));
}

std::string_view Lexer::word(std::string_view what) {
  const std::string_view found = nextWord();
  if (found.empty())
    failExpecting(what);
  position_ += found.size();
  return found;
}

std::string Lexer::quoted() {
  expect('"');
  std::string content;
  while (position_ < text_.size() && text_[position_] != '"' && text_[position_] != '\n') {
    if (text_[position_] != '\\') {
      content += text_[position_++];
      continue;
    }
    const std::string_view digits = text_.substr(position_ + 1, 2);
    if (digits.size() != 2 || !llvm::isHexDigit(digits[0]) || !llvm::isHexDigit(digits[1]))
      fail("a backslash in a string needs two hexadecimal digits");
    content += static_cast<char>(llvm::hexFromNibbles(digits[0], digits[1]));
    position_ += 3;
  }
  if (position_ == text_.size() || text_[position_++] != '"')
    fail("the string does not end on its line");
  return content;
}

std::int64_t Lexer::integer() { return parseNumber<std::int64_t>(word("an integer")); }

std::string Lexer::lineAndColumn() const {
  const std::string_view before = text_.substr(0, tokenStart_);
  return fmt::format("{}:{}", 1 + std::count(before.begin(), before.end(), '\n'),
                     before.size() - (before.rfind('\n') + 1) + 1);
}

} // namespace gradfuse
