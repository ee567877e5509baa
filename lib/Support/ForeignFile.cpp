#include "gradfuse/Support/ForeignFile.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringRef.h>

#include <array>

namespace gradfuse {
namespace {

using namespace std::string_view_literals;

struct Magic {
  std::size_t offset;
  std::string_view bytes, meaning;
};

constexpr std::string_view utf16 = "this is UTF-16 text; save it as UTF-8";
constexpr std::string_view otherCompression =
    "this is compressed, but not with zstd; decompress it first";
constexpr auto standIns = std::to_array<Magic>({
    {0, "\xFF\xFE", utf16},
    {0, "\xFE\xFF", utf16},
    {0, "\x1F\x8B\x08", otherCompression},
    {0, "\xFD\x37zXZ", otherCompression},
    {4, "1AY&SY", otherCompression},
    {257, "ustar", "this is a tar archive; unpack it first"},
});

constexpr std::string_view pickle = "a PyTorch checkpoint or another pickle";
constexpr auto formats = std::to_array<Magic>({
    {0, "PK\x03\x04", "a PyTorch checkpoint or another zip archive"},
    {0, "\x80\x02", pickle},
    {0, "\x80\x03", pickle},
    {0, "\x80\x04", pickle},
    {0, "\x80\x05", pickle},
    {3, "\0TFL3"sv, "a TFLite model"},
    {3, "\0ORTM"sv, "a model in ONNX Runtime's own format"},
    {0, "\x89HDF", "a Keras model or another HDF5 file"},
    {0, "GGUF", "a GGUF model"},
    {0, "\x93NUMPY", "a .npy file"},
    {5, "\0\0\0{\""sv, "a safetensors file"},
});

std::string_view meaningOf(std::string_view file, llvm::ArrayRef<Magic> table) {
  for (const Magic &magic : table)
    if (file.size() >= magic.offset && file.substr(magic.offset).starts_with(magic.bytes))
      return magic.meaning;
  return {};
}

} // namespace

void refuseLfsPointer(std::string_view bytes) {
  if (skipByteOrderMark(bytes).starts_with("version https://git-lfs"))
    fail("this is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`");
}

void refuseStandIn(std::string_view bytes) {
  refuseLfsPointer(bytes);
  const std::string_view text = llvm::StringRef(skipByteOrderMark(bytes)).ltrim();
  if (text.empty())
    fail("the file is empty; download or export it again");
  if (const std::string_view meaning = meaningOf(bytes, standIns); !meaning.empty())
    fail("{}", meaning);
  if (text.starts_with('<'))
    fail("this is an HTML page or other markup; download the raw file");
}

std::string_view nameOfFormat(std::string_view bytes) { return meaningOf(bytes, formats); }

} // namespace gradfuse
