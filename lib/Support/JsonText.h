#pragma once

#include <algorithm>
#include <string_view>

namespace gradfuse {

/// Whether the text can stand between JSON's quotes as it is.
inline bool needsNoEscapes(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  });
}

} // namespace gradfuse
