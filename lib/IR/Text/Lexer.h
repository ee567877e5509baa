#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gradfuse {

/// Reads the tokens of text IR on demand. Spaces and `//` comments may stand between any two.
class Lexer {
public:
  explicit Lexer(std::string_view text) : text_(text) {}

  bool atEnd() { return peek() == '\0' && position_ == text_.size(); }
  /// The first character of the next token.
  char peek();
  /// These consume the token if it is next.
  bool accept(char symbol);
  bool accept(std::string_view keyword);
  void expect(char symbol);
  void expect(std::string_view keyword);

  /// A keyword, bare name or number; `what` says which one was expected.
  std::string_view word(std::string_view what);
  std::string quoted();
  std::int64_t integer();

  /// Errors are reported at the start of the token that was looked at last, or at a marked one.
  std::size_t mark() { return peek(), tokenStart_; }
  void blame(std::size_t marked) { tokenStart_ = marked; }
  std::string lineAndColumn() const;

private:
  std::string_view nextWord();
  [[noreturn]] void failExpecting(std::string_view what);

  std::string_view text_;
  std::size_t position_ = 0;
  std::size_t tokenStart_ = 0;
};

/// Reads all of `word` as a number of that type, or refuses it.
template <class Number> Number parseNumber(std::string_view word);

} // namespace gradfuse
