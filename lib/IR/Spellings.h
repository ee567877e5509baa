#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace gradfuse {

/// The enumerator whose position in `spellings` holds `name`.
template <class Enum, std::size_t Count>
std::optional<Enum> findSpelling(const std::array<std::string_view, Count> &spellings,
                                 std::string_view name) {
  for (std::size_t index = 0; index < Count; ++index)
    if (spellings[index] == name)
      return static_cast<Enum>(index);
  return std::nullopt;
}

} // namespace gradfuse
