#include "gradfuse/Support/Zstd.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Limits.h"
#include "gradfuse/Support/Text.h"

#include <zstd.h>

namespace gradfuse {

bool isZstd(std::string_view bytes) {
  // pzstd begins with a skippable frame.
  return bytes.starts_with("\x28\xB5\x2F\xFD") ||
         bytes.starts_with(std::string_view("\x50\x2A\x4D\x18\x04\0\0\0", 8));
}

std::string compressZstd(std::string_view content) {
  std::string compressed(ZSTD_compressBound(content.size()), '\0');
  const std::size_t size = ZSTD_compress(compressed.data(), compressed.size(), content.data(),
                                         content.size(), ZSTD_CLEVEL_DEFAULT);
  if (ZSTD_isError(size) != 0)
    failSystem("cannot compress: {}", ZSTD_getErrorName(size));
  compressed.resize(size);
  return compressed;
}

static std::size_t checkedZstd(std::size_t result) {
  if (ZSTD_isError(result) != 0)
    fail("the zstd data is damaged ({}); get the file again", ZSTD_getErrorName(result));
  return result;
}

/// Frames need not state their size, and may state a false one, so the size is counted.
static std::size_t decompressedSize(std::string_view compressed) {
  const std::size_t limit = std::max<std::size_t>(limits::decompressedBytes,
                                                  limits::compressionRatio * compressed.size());
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  if (!context)
    throw std::bad_alloc();
  // `zstd --long` writes larger windows than a stream takes by default.
  ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax,
                         ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  std::string scratch(ZSTD_DStreamOutSize(), '\0');
  ZSTD_inBuffer input{compressed.data(), compressed.size(), 0};
  for (std::size_t total = 0;;) {
    ZSTD_outBuffer output{scratch.data(), scratch.size(), 0};
    const bool frameIsOpen =
        checkedZstd(ZSTD_decompressStream(context.get(), &output, &input)) != 0;
    total += output.pos;
    if (total > limit)
      fail("the zstd data expands to more than the limit of {}; decompress it yourself if that is "
           "meant",
           formatBytes(static_cast<std::int64_t>(limit)));
    if (input.pos == input.size && !frameIsOpen)
      return total;
    if (input.pos == input.size && output.pos < output.size)
      fail("the zstd data is truncated; get the file again");
  }
}

Bytes decompressZstd(std::string_view compressed) {
  std::string content(decompressedSize(compressed), '\0');
  checkedZstd(
      ZSTD_decompress(content.data(), content.size(), compressed.data(), compressed.size()));
  return Bytes(std::move(content));
}

} // namespace gradfuse
