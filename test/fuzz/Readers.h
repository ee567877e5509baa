#pragma once

#include <string_view>

namespace gradfuse::test {

/// Gives the bytes to the reader of that name, and uses what it returns. The result says whether
/// they were accepted or refused as bad input. Any other error escapes, and is a fault.
bool readerAccepts(std::string_view reader, std::string_view bytes);

} // namespace gradfuse::test
