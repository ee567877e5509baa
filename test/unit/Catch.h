// Catch2 2 or 3, whichever the system has. Compare floats by hand or with Catch::Matchers.
#pragma once

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include "gradfuse/Support/Error.h"

#include <string>

namespace gradfuse::test {

/// The message of the input error that `work` throws, or "no error".
template <class Work> std::string refusalOf(Work &&work) {
  try {
    work();
  } catch (const Error &error) {
    if (error.kind() != ErrorKind::Input)
      throw;
    return error.what();
  }
  return "no error";
}

} // namespace gradfuse::test

/// Checks that the expression is refused with a message that holds `part`.
#define CHECK_REFUSES(expression, part)                                                            \
  do {                                                                                             \
    const std::string refusal = gradfuse::test::refusalOf([&] { (void)(expression); });            \
    INFO(refusal);                                                                                 \
    CHECK(refusal.find(part) != std::string::npos);                                                \
  } while (false)
