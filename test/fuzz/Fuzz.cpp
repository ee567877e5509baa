#include "Readers.h"

#include <cstdint>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t *data, std::size_t size) {
  gradfuse::test::readerAccepts(GRADFUSE_READER, {reinterpret_cast<const char *>(data), size});
  return 0;
}
