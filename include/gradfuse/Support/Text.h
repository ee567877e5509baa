// Small helpers for messages and names.
#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace gradfuse {

/// `text` in single quotes for a message, with control characters escaped and its length capped.
std::string quote(std::string_view text);

/// `text` as one word of a command that a message offers for pasting into a shell.
std::string shellWord(std::string_view text);

/// The first few items: "a, b, c and 4 more".
std::string listFirst(llvm::ArrayRef<std::string> items, std::size_t most = 5);
/// The same with each name quoted.
std::string quoteList(llvm::ArrayRef<std::string> names, std::size_t most = 5);

/// "a, b or c".
std::string listAlternatives(llvm::ArrayRef<std::string_view> words);

/// "1 kernel", "2 kernels".
std::string plural(std::int64_t count, std::string_view noun);

/// "512 B", "3.4 MiB".
std::string formatBytes(std::int64_t bytes);

/// Matches the whole of `text`. Only `*` and `?` are special.
bool matchesGlob(std::string_view glob, std::string_view text);

/// "; did you mean 'x'?" for the nearest candidate, or nothing if none is near.
std::string suggest(std::string_view word, llvm::ArrayRef<std::string> candidates);

/// `text` without a leading UTF-8 byte-order mark.
std::string_view skipByteOrderMark(std::string_view text);

/// A hash that is the same on every platform and with every version of our dependencies.
std::uint64_t stableHash(std::string_view bytes);

} // namespace gradfuse
