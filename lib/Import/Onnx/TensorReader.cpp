#include "Onnx/TensorReader.h"

#include "Onnx/Wire.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::onnx {
namespace {

enum TensorField {
  TensorDims = 1,
  TensorElementType = 2,
  FloatData = 4,
  Int32Data = 5,
  Int64Data = 7,
  RawData = 9,
  DoubleData = 10,
  UInt64Data = 11,
  ExternalData = 13,
  DataLocation = 14,
};

/// Elements that are stored field by field. One packed run of floats needs no copy.
Bytes readTypedData(const Bytes &file, std::string_view message, DType dtype) {
  const std::size_t width = byteWidth(dtype);
  std::vector<std::string_view> runs;
  std::string data;
  forEachField(message, [&](const Field &field) {
    const std::uint32_t number = field.number();
    if ((number == FloatData && dtype == DType::Float32) ||
        (number == DoubleData && dtype == DType::Float64))
      runs.push_back(field.fixedWidth(width));
    // A 16-bit float is stored as the integer of its bits.
    if (number == Int32Data || number == Int64Data || number == UInt64Data)
      field.forEachInteger([&](std::int64_t value) {
        data.resize(data.size() + width);
        storeInteger(isHalf(dtype) ? DType::UInt16 : dtype, &data[data.size() - width], value);
      });
  });
  if (runs.size() == 1)
    return file.share(runs.front());
  for (const std::string_view run : runs)
    data += run;
  return Bytes(std::move(data));
}

/// Judges the text alone, so that a cache may link the file to another place.
bool staysInFolder(std::string_view location) {
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::StringRef(location).split(parts, '/');
  return !parts.front().empty() && !llvm::is_contained(parts, "..") &&
         location.find('\0') == std::string_view::npos;
}

std::size_t parseByteCount(const Entry &entry) {
  std::size_t count = 0;
  if (llvm::StringRef(entry.value).getAsInteger(10, count))
    fail("its external data has the {} {}, which is not a number; export the model again",
         entry.key, quote(entry.value));
  return count;
}

} // namespace

DType dtypeOf(std::int64_t elementType) {
  // In the order of TensorProto.DataType.
  static constexpr std::array names{
      "undefined",      "float32",  "uint8",        "int8",           "uint16",
      "int16",          "int32",    "int64",        "string",         "bool",
      "float16",        "float64",  "uint32",       "uint64",         "complex64",
      "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
      "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
      "uint2",          "int2"};
  const bool known = elementType >= 0 && elementType < std::ssize(names);
  const std::string name = known ? names[elementType] : std::to_string(elementType);
  if (const std::optional<DType> dtype = parseDType(name))
    return *dtype;
  fail("the element type {} is not supported; use bool, integers of 8 to 64 bits, or floats of 16 "
       "to 64",
       name);
}

void requireValidShape(IntsRef shape) {
  if (shape.size() > maxRank)
    fail("a shape has {} dims, and at most {} are supported", shape.size(), maxRank);
  elementCount(shape);
}

Literal filled(const Literal &element, Shape shape) {
  if (element.type().elements() != 1)
    fail("the value to fill with must have one element, but is {}", toString(element.type()));
  requireValidShape(shape);
  const Bytes bytes = elementCount(shape) == 0 ? Bytes() : element.bytes();
  return {element.type().dtype, std::move(shape), bytes};
}

Literal TensorReader::read(StoredTensor tensor) {
  Shape shape;
  std::int64_t elementType = 0;
  std::string_view raw;
  bool isExternal = false;
  forEachField(tensor.message, [&](const Field &field) {
    switch (field.number()) {
    case TensorDims:
      field.forEachInteger([&](std::int64_t dim) { shape.push_back(dim); });
      break;
    case TensorElementType:
      elementType = field.integer();
      break;
    case RawData:
      raw = field.bytes();
      break;
    case DataLocation:
      isExternal = field.integer() == 1;
      break;
    }
  });
  requireValidShape(shape);

  const DType dtype = dtypeOf(elementType);
  const std::size_t size = elementCount(shape) * byteWidth(dtype);
  Bytes data = isExternal    ? readExternal(tensor.message, size)
               : raw.empty() ? readTypedData(file_, tensor.message, dtype)
                             : file_.share(raw);
  if (data.size() != size)
    fail("it holds {} bytes, but {} needs {}; export the model again", data.size(),
         toString(Type{dtype, shape}), size);
  return {dtype, std::move(shape), std::move(data)};
}

Bytes TensorReader::readExternal(std::string_view message, std::size_t size) {
  std::string_view location;
  std::size_t offset = 0;
  std::size_t length = size;
  forEachField(message, [&](const Field &field) {
    if (field.number() != ExternalData)
      return;
    const Entry entry(field.bytes());
    if (entry.key == "location")
      location = entry.value;
    else if (entry.key == "offset")
      offset = parseByteCount(entry);
    else if (entry.key == "length")
      length = parseByteCount(entry);
  });
  if (!staysInFolder(location))
    fail("its external data {} is outside the model's folder; save the model again with the data "
         "beside it",
         quote(location));

  const std::string path = joinPath(folder_, location);
  if (!external_.contains(location)) {
    if (!pathExists(path))
      fail("its external data file {} is missing; put it in the model's folder, {}",
           quote(location), quote(folder_));
    external_[location] = mapFile(path);
  }
  const Bytes &file = external_[location];
  if (offset > file.size() || length > file.size() - offset)
    fail("its external data file {} is truncated: it has {} bytes, too few for {} at offset {}; "
         "download or export it again",
         quote(location), file.size(), length, offset);
  return file.share(file.view().substr(offset, length));
}

} // namespace gradfuse::onnx
