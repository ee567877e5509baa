#include "gradfuse/Support/Text.h"

#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <array>

namespace gradfuse {

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::string quoted = "'";
  for (const unsigned char letter : text.substr(0, longest)) {
    if (letter < ' ' || letter == 0x7f)
      quoted += fmt::format("\\x{:02x}", letter);
    else
      quoted += static_cast<char>(letter);
  }
  return quoted + (text.size() > longest ? "...'" : "'");
}

std::string shellWord(std::string_view text) {
  const auto isPlain = [](char letter) {
    return llvm::isAlnum(letter) || llvm::StringRef("_-+=:,./@%").contains(letter);
  };
  if (!text.empty() && llvm::all_of(text, isPlain))
    return std::string(text);
  std::string word = "'";
  for (const char letter : text)
    word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + "'";
}

std::string listFirst(llvm::ArrayRef<std::string> items, std::size_t most) {
  return llvm::join(items.take_front(most), ", ") +
         (items.size() > most ? fmt::format(" and {} more", items.size() - most) : "");
}

std::string quoteList(llvm::ArrayRef<std::string> names, std::size_t most) {
  std::vector<std::string> quoted(names.size());
  llvm::transform(names.take_front(most), quoted.begin(), quote);
  return listFirst(quoted, most);
}

std::string listAlternatives(llvm::ArrayRef<std::string_view> words) {
  std::string text;
  for (std::size_t index = 0; index < words.size(); ++index) {
    if (index > 0)
      text += index + 1 == words.size() ? " or " : ", ";
    text += words[index];
  }
  return text;
}

std::string plural(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string formatBytes(std::int64_t bytes) {
  if (bytes < 1024)
    return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  double size = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < units.size(); ++unit)
    size /= 1024;
  return fmt::format("{:.1f} {}", size, units[unit]);
}

// LLVM's GlobPattern also knows brackets, which are ordinary characters in the names of tensors.
bool matchesGlob(std::string_view glob, std::string_view text) {
  const auto continues = [&](std::size_t at) {
    return at < text.size() && (static_cast<unsigned char>(text[at]) & 0xc0) == 0x80;
  };
  std::size_t inGlob = 0;
  std::size_t inText = 0;
  std::size_t afterStar = std::string_view::npos;
  std::size_t starEnd = 0;
  while (inText < text.size()) {
    const bool more = inGlob < glob.size();
    if (more && glob[inGlob] == '*') {
      afterStar = ++inGlob;
      starEnd = inText;
    } else if (more && glob[inGlob] == '?') {
      ++inGlob;
      do
        ++inText;
      while (continues(inText));
    } else if (more && glob[inGlob] == text[inText]) {
      ++inGlob;
      ++inText;
    } else if (afterStar != std::string_view::npos) {
      inGlob = afterStar;
      inText = ++starEnd;
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*', inGlob) == std::string_view::npos;
}

std::string suggest(std::string_view word, llvm::ArrayRef<std::string> candidates) {
  const std::string lower = llvm::StringRef(word).lower();
  const std::string *nearest = nullptr;
  unsigned bound = std::max<unsigned>(2, word.size() / 3) + 1;
  for (const std::string &candidate : candidates) {
    const unsigned distance =
        llvm::StringRef(lower).edit_distance(llvm::StringRef(candidate).lower(), true, bound);
    if (distance < bound) {
      nearest = &candidate;
      bound = distance;
    }
  }
  return nearest ? "; did you mean " + quote(*nearest) + "?" : "";
}

std::string_view skipByteOrderMark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

// 64-bit FNV-1a.
std::uint64_t stableHash(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : bytes)
    hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

} // namespace gradfuse
