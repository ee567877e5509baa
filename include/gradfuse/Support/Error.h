// How gradfuse fails. Every failure is an Error, whose kind decides the exit status.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace gradfuse {

enum class ErrorKind {
  Input,    ///< The user's file or flag is at fault.
  Mismatch, ///< A comparison that the user asked for failed.
  System,   ///< The operating system refused something.
  Internal, ///< gradfuse broke one of its own invariants.
};

class Error : public std::runtime_error {
public:
  Error(ErrorKind kind, const std::string &message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

private:
  ErrorKind kind_;
};

[[noreturn]] void throwError(ErrorKind kind, fmt::string_view format, fmt::format_args args);

/// Refuses bad input. Say what was expected, what was found, and what to do.
template <class... Args> [[noreturn]] void fail(fmt::string_view format, const Args &...args) {
  throwError(ErrorKind::Input, format, fmt::make_format_args(args...));
}

/// The text of `errno`.
std::string lastSystemError();

template <class... Args>
[[noreturn]] void failSystem(fmt::string_view format, const Args &...args) {
  throwError(ErrorKind::System, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void failInternal(fmt::string_view format, const Args &...args) {
  throwError(ErrorKind::Internal, format, fmt::make_format_args(args...));
}

/// Checks an invariant, in release builds too.
inline void ensure(bool holds, const char *invariant) {
  if (!holds)
    failInternal("broken invariant: {}", invariant);
}

/// Runs `work`, and puts `describe()` and a colon before the message of an Error that it throws.
template <class Describe, class Work> decltype(auto) withContext(Describe &&describe, Work &&work) {
  try {
    return work();
  } catch (const Error &error) {
    throw Error(error.kind(), std::string(describe()) + ": " + error.what());
  }
}

} // namespace gradfuse
