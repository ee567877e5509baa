#include "gradfuse/Support/Zstd.h"
#include "Catch.h"

using namespace gradfuse;
using namespace std::string_literals;

/// A frame by RFC 8878 without a content size, of blocks that each repeat 'z' 128 Ki times.
static std::string runLengthFrame(int blocks) {
  std::string frame = "\x28\xB5\x2F\xFD\x00\x38"s;
  for (int block = 1; block <= blocks; ++block)
    frame += block == blocks ? "\x03\x00\x10z"s : "\x02\x00\x10z"s;
  return frame;
}

TEST_CASE("frames are read one after another, with or without a stated size") {
  const Bytes content = decompressZstd(runLengthFrame(2) + compressZstd("end"));
  CHECK((content.view() == std::string(1 << 18, 'z') + "end"));
}

TEST_CASE("truncated, damaged and exploding data is refused") {
  const std::string frame = runLengthFrame(2);
  CHECK_REFUSES(decompressZstd(frame.substr(0, frame.size() - 1)), "truncated");
  CHECK_REFUSES(decompressZstd(frame + "garbage"), "damaged");
  CHECK_REFUSES(decompressZstd(runLengthFrame(8193)), "more than the limit of 1.0 GiB");
}
