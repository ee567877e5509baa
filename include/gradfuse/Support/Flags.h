// Tables of command-line flags, which parse words into variables and print their own help.
//
// LLVM's cl::opt does not serve here: its flags are global and it prints its own errors, whereas
// the C++ API parses flags on many threads at once and must print nothing.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gradfuse {

/// One of the words that a flag accepts, and the value that the word stands for.
template <class T> struct FlagChoice {
  std::string_view name;
  T value;
  std::string help;
};

template <class T> struct WithoutOptional { using Type = T; };
template <class T> struct WithoutOptional<std::optional<T>> { using Type = T; };
template <class Field>
using FlagChoices = std::vector<FlagChoice<typename WithoutOptional<Field>::Type>>;

/// Each of these reads a flag's value into a field. `form` is the flag's right spelling, such as
/// "--seed=N", for the error. An optional becomes set, and a vector grows by one element.
void parseFlagValue(llvm::StringRef text, std::string_view form, bool &field);
void parseFlagValue(llvm::StringRef text, std::string_view form, int &field);
void parseFlagValue(llvm::StringRef text, std::string_view form, std::int64_t &field);
void parseFlagValue(llvm::StringRef text, std::string_view form, double &field);
void parseFlagValue(llvm::StringRef text, std::string_view form, std::string &field);
template <class T>
void parseFlagValue(llvm::StringRef text, std::string_view form, std::optional<T> &field) {
  parseFlagValue(text, form, field.emplace());
}
template <class T>
void parseFlagValue(llvm::StringRef text, std::string_view form, std::vector<T> &field) {
  parseFlagValue(text, form, field.emplace_back());
}

/// Splits NAME:REST at the last colon.
std::pair<std::string, std::string> splitAtLastColon(llvm::StringRef text, std::string_view form);
/// Parses a whole number that is not negative.
std::int64_t parseCount(llvm::StringRef text, std::string_view form);

/// Binds flags to fields, which must outlive the table, as must the text of forms and headings.
///
/// A flag is declared by its *form*: "seed=N" needs a value, "quiet" needs none, and "dot[=FILE]"
/// may have one. Users write one dash or two, and a needed value after `=` or as the next word. A
/// flag that is one capital letter also takes its value directly, as in -O2.
class FlagTable {
public:
  /// The help lists the flags that are added from now on under this heading.
  void heading(std::string_view text) { heading_ = text; }

  template <class Field> void add(std::string_view form, Field &field, std::string help) {
    addParsed(form, field, std::move(help),
              [](llvm::StringRef text, std::string_view shown, Field &target) {
                parseFlagValue(text, shown, target);
              });
  }

  /// For a value with a syntax of its own. `parse` is called as parseFlagValue is.
  template <class Field, class Parse>
  void addParsed(std::string_view form, Field &field, std::string help, Parse parse) {
    flags_.push_back({form,
                      std::move(help),
                      heading_,
                      {},
                      [&field, parse](llvm::StringRef text, std::string_view shown) {
                        parse(text, shown, field);
                      }});
  }

  template <class Field>
  void addChoice(std::string_view form, Field &field, std::string help,
                 const FlagChoices<Field> &choices) {
    Flag flag{form, std::move(help), heading_, {}, {}};
    for (const auto &choice : choices)
      flag.choices.push_back(
          {choice.name, [&field, value = choice.value] { field = value; }, choice.help});
    flags_.push_back(std::move(flag));
  }

  /// Sets the fields, and returns the words that belong to no flag. If a flag is wrong, all the
  /// others are still applied before this throws, since one of them may say how to report errors.
  std::vector<std::string> parse(llvm::ArrayRef<std::string> words) const;

  /// A line for each flag and for each of its choices, under their headings.
  std::string help() const;

private:
  struct Flag {
    std::string_view form;
    std::string help;
    std::string_view heading;
    /// A flag has either choices, each with the action that selects it, or a `parse`.
    std::vector<FlagChoice<std::function<void()>>> choices;
    std::function<void(llvm::StringRef text, std::string_view form)> parse;

    void set(llvm::StringRef text) const;
  };

  /// Applies the flag that `words` starts with, and removes it and its value from them.
  void takeFlag(llvm::ArrayRef<std::string> &words) const;

  std::vector<Flag> flags_;
  std::string_view heading_ = "Options";
};

/// "seed" for the form "seed=N".
inline std::string_view flagName(std::string_view form) {
  return form.substr(0, form.find_first_of("=["));
}

} // namespace gradfuse
