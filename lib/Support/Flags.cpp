#include "gradfuse/Support/Flags.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <exception>

namespace gradfuse {

template <class Integer>
static void parseWholeNumber(llvm::StringRef text, std::string_view form, Integer &field) {
  // A radix of 0 also takes hexadecimal, such as 0x2A.
  if (text.getAsInteger(0, field))
    fail("expected {}, but {} is no whole number, or is too large", form, quote(text));
}

void parseFlagValue(llvm::StringRef text, std::string_view form, bool &field) {
  const bool on = text.empty() || text == "1" || text.equals_insensitive("true");
  if (!on && text != "0" && !text.equals_insensitive("false"))
    fail("{} takes no value, or true or false, but got {}", form, quote(text));
  field = on;
}

void parseFlagValue(llvm::StringRef text, std::string_view form, int &field) {
  parseWholeNumber(text, form, field);
}

void parseFlagValue(llvm::StringRef text, std::string_view form, std::int64_t &field) {
  parseWholeNumber(text, form, field);
}

void parseFlagValue(llvm::StringRef text, std::string_view form, double &field) {
  if (text.empty() || !llvm::to_float(text, field))
    fail("expected {}, but {} is no number", form, quote(text));
}

void parseFlagValue(llvm::StringRef text, std::string_view /*form*/, std::string &field) {
  field = text.str();
}

std::pair<std::string, std::string> splitAtLastColon(llvm::StringRef text, std::string_view form) {
  const std::size_t colon = text.rfind(':');
  if (colon == llvm::StringRef::npos || colon == 0)
    fail("expected {}, found {}", form, quote(text));
  return {text.substr(0, colon).str(), text.substr(colon + 1).str()};
}

std::int64_t parseCount(llvm::StringRef text, std::string_view form) {
  std::int64_t count = 0;
  if (text.trim().getAsInteger(10, count) || count < 0)
    fail("expected {}, but {} is no whole number from 0 up", form, quote(text));
  return count;
}

/// A form or a name as users write it: "--seed=N", or "-o DIR" for a flag of one letter.
static std::string withDashes(std::string_view form) {
  if (flagName(form).size() > 1)
    return fmt::format("--{}", form);
  if (form.size() == 1)
    return fmt::format("-{}", form);
  return fmt::format("-{} {}", form[0], form.substr(2));
}

void FlagTable::Flag::set(llvm::StringRef text) const {
  if (parse)
    return parse(text, withDashes(form));
  std::vector<std::string_view> names;
  for (const auto &choice : choices) {
    if (choice.name == std::string_view(text))
      return choice.value();
    names.push_back(choice.name);
  }
  fail("unknown {} {}; use {}", withDashes(flagName(form)), quote(text), listAlternatives(names));
}

void FlagTable::takeFlag(llvm::ArrayRef<std::string> &words) const {
  const llvm::StringRef word = words.front();
  words = words.drop_front();
  const llvm::StringRef body = word.drop_front(word[1] == '-' ? 2 : 1);
  const auto [name, value] = body.split('=');

  std::vector<std::string> known;
  for (const Flag &flag : flags_) {
    const std::string_view own = flagName(flag.form);
    if (own == std::string_view(name)) {
      const bool needsValue = flag.form.substr(own.size()).starts_with('=');
      if (body.contains('=') || !needsValue)
        return flag.set(value);
      if (words.empty())
        fail("{} needs a value: {}", withDashes(own), withDashes(flag.form));
      const llvm::StringRef next = words.front();
      words = words.drop_front();
      return flag.set(next);
    }
    if (own.size() == 1 && own[0] >= 'A' && own[0] <= 'Z' && body[0] == own[0])
      return flag.set(body.drop_front());
    known.push_back(withDashes(own));
  }
  const llvm::StringRef written = word.split('=').first;
  const std::string hint = suggest(written, known);
  fail("unknown flag {}{}", quote(written), hint.empty() ? "; --help lists the flags" : hint);
}

std::vector<std::string> FlagTable::parse(llvm::ArrayRef<std::string> words) const {
  std::vector<std::string> others;
  std::exception_ptr firstError;
  while (!words.empty() && words.front() != "--") {
    // A lone dash is a file: standard input or output.
    if (words.front().size() < 2 || words.front()[0] != '-') {
      others.push_back(words.front());
      words = words.drop_front();
      continue;
    }
    try {
      takeFlag(words);
    } catch (const Error &) {
      if (!firstError)
        firstError = std::current_exception();
    }
  }
  if (firstError)
    std::rethrow_exception(firstError);
  if (!words.empty())
    llvm::append_range(others, words.drop_front());
  return others;
}

std::string FlagTable::help() const {
  std::string text;
  std::string_view heading;
  for (const Flag &flag : flags_) {
    if (flag.heading != heading)
      text += fmt::format("\n{}:\n", flag.heading);
    heading = flag.heading;
    text += fmt::format("  {:28} {}\n", withDashes(flag.form), flag.help);
    for (const auto &choice : flag.choices)
      text += fmt::format("    ={:27} {}\n", choice.name, choice.help);
  }
  return text;
}

} // namespace gradfuse
