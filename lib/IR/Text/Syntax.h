// What the printer and the lexer must agree on.
#pragma once

#include <llvm/ADT/StringExtras.h>

namespace gradfuse {

/// Letters of a name that needs no quotes, and of keywords and numbers.
inline bool isWordLetter(char letter) {
  return llvm::isAlnum(letter) || letter == '_' || letter == '.' || letter == '/' ||
         letter == '-' || letter == '+';
}

/// A bare name of only digits numbers a value and does not name it.
inline bool isValueNumber(std::string_view word) {
  return std::all_of(word.begin(), word.end(), llvm::isDigit);
}

} // namespace gradfuse
