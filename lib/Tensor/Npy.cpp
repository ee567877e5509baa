// A .npy file is a magic string, a version, the header's length, a header that is a Python dict,
// and the elements.
#include "gradfuse/Tensor/Npy.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/ForeignFile.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Support/Zip.h"
#include "gradfuse/Tensor/Strided.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>

namespace gradfuse {
namespace {

/// NumPy's kind and width, in the order of DType. It has no bfloat16.
constexpr std::array<std::string_view, 13> npyCodes = {"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                                       "u4", "u8", "f2", "",   "f4", "f8"};
static_assert(npyCodes.size() == static_cast<std::size_t>(DType::Float64) + 1);

struct NpyHeader {
  Type type;
  /// NumPy's spelling of a dtype that is no plain number. The header is not read beyond it.
  std::optional<std::string> otherDType;
  bool bigEndian = false;
  bool columnMajor = false;
};

/// Reads {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }, with the keys in any order.
class NpyHeaderParser {
public:
  explicit NpyHeaderParser(llvm::StringRef text) : rest_(text) {}

  NpyHeader parse() {
    std::vector<std::string> missing{"descr", "fortran_order", "shape"};
    expect("{");
    parseItems("}", [&] {
      const std::string key = parseString().str();
      if (std::erase(missing, key) == 0)
        fail("its header has an unknown or repeated key {}", quote(key));
      expect(":");
      if (key == "descr")
        parseElementType();
      else if (key == "shape")
        parseShape();
      else
        parseOrder();
    });
    if (!missing.empty() && !header_.otherDType)
      fail("its header lacks {}", quoteList(missing));
    return header_;
  }

private:
  bool accept(llvm::StringRef token) {
    rest_ = rest_.ltrim();
    return rest_.consume_front(token);
  }

  [[noreturn]] void failExpecting(std::string_view what) const {
    fail("its header is damaged: expected {} at {}", what, quote(rest_.rtrim()));
  }

  void expect(llvm::StringRef token) {
    if (!accept(token))
      failExpecting(quote(token));
  }

  /// Items between commas, of which one may trail.
  void parseItems(llvm::StringRef closing, llvm::function_ref<void()> parseItem) {
    while (!accept(closing)) {
      parseItem();
      if (!accept(","))
        return expect(closing);
    }
  }

  llvm::StringRef parseString() {
    const bool single = accept("'");
    if (!single && !accept("\""))
      failExpecting("a string");
    const auto [text, after] = rest_.split(single ? '\'' : '"');
    rest_ = after;
    return text;
  }

  void parseElementType() {
    const llvm::StringRef spelled = accept("[") ? "a record" : parseString();
    const auto *found = llvm::find(npyCodes, std::string_view(spelled.ltrim("<>|=")));
    if (found == npyCodes.end() || found->empty()) {
      header_.otherDType = spelled.str();
      rest_ = "}";
      return;
    }
    header_.type.dtype = static_cast<DType>(found - npyCodes.begin());
    header_.bigEndian = spelled.front() == '>';
  }

  void parseOrder() {
    header_.columnMajor = accept("True");
    if (!header_.columnMajor)
      expect("False");
  }

  void parseShape() {
    Shape &shape = header_.type.shape;
    expect("(");
    parseItems(")", [&] {
      if (shape.size() == maxRank)
        fail("it has more than {} dims", maxRank);
      if (rest_.consumeInteger(10, shape.emplace_back()))
        failExpecting("a dim");
      accept("L"); // Python 2 marks long integers.
    });
  }

  llvm::StringRef rest_;
  NpyHeader header_;
};

/// Removes the header from the front of `file`, and returns its text.
llvm::StringRef takeNpyHeader(llvm::StringRef &file) {
  if (file.take_front(2) == "PK")
    fail("this is a .npz archive; give it with --inputs");
  if (!file.consume_front("\x93NUMPY")) {
    if (nameOfFormat(file) == "a safetensors file")
      fail("not a .npy file, but a safetensors file; give it with --inputs");
    refuseStandIn(file);
    fail("not a .npy file; write it with numpy.save");
  }
  const auto take = [&](std::size_t count) {
    if (file.size() < count)
      fail("the file ends inside its header; is it truncated?");
    return std::exchange(file, file.drop_front(count)).take_front(count);
  };
  const int version = take(2).bytes_begin()[0];
  if (version < 1 || version > 3)
    fail("it has version {} of the .npy format, and only 1 to 3 are known", version);
  const bool isShort = version == 1;
  return take(loadInteger(isShort ? DType::UInt16 : DType::UInt32, take(isShort ? 2 : 4).data()));
}

Bytes withSwappedBytes(std::string_view data, std::size_t width) {
  std::string swapped(data);
  for (auto element = swapped.begin(); element != swapped.end(); element += width)
    std::reverse(element, element + width);
  return Bytes(std::move(swapped));
}

Literal fromColumnMajor(const Literal &stored) {
  const Type &type = stored.type();
  const Tensor result(type);
  Ints reversed = axisRange(0, type.rank());
  std::reverse(reversed.begin(), reversed.end());
  writeView(result, StridedView::transposed(type.shape, reversed), Tensor::of(stored));
  return result.literal();
}

} // namespace

Literal parseNpy(const Bytes &file) {
  llvm::StringRef data = file.view();
  const NpyHeader header = NpyHeaderParser(takeNpyHeader(data)).parse();
  if (header.otherDType)
    fail("its dtype {} is not supported; save an array of bools, integers or floats",
         quote(*header.otherDType));
  const Type &type = header.type;
  const std::size_t width = byteWidth(type.dtype), expected = type.elements() * width;
  if (data.size() != expected)
    fail("{} takes {} bytes, but the file has {} after its header", toString(type), expected,
         data.size());
  Literal stored(type.dtype, type.shape,
                 header.bigEndian ? withSwappedBytes(data, width) : file.share(data));
  return header.columnMajor ? fromColumnMajor(stored) : stored;
}

LiteralMap parseNpz(const ZipArchive &archive, const Diagnostics &diagnostics) {
  LiteralMap arrays;
  for (llvm::StringRef name : archive.names()) {
    const std::string_view member = name;
    // The Finder adds such members to what it zips.
    if (member.starts_with("__MACOSX/") || !name.consume_back(".npy"))
      continue;
    withContext([&] { return "array " + quote(name); },
                [&] {
                  const Bytes file = archive.read(member);
                  llvm::StringRef data = file.view();
                  if (const NpyHeader header = NpyHeaderParser(takeNpyHeader(data)).parse();
                      header.otherDType)
                    diagnostics.warn(
                        fmt::format("the array {} is left out: its dtype {} is not supported",
                                    quote(name), quote(*header.otherDType)));
                  else
                    arrays.emplace(name, parseNpy(file));
                });
  }
  return arrays;
}

Literal readNpy(const std::string &path) {
  const Bytes file = mapFile(path);
  return withContext([&] { return path; }, [&] { return parseNpy(file); });
}

} // namespace gradfuse
