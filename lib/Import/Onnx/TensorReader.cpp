#include "Onnx/TensorReader.h"

#include "Common/Wire.h"
#include "gradfuse/Support/Text.h"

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

std::size_t parseByteCount(const Entry &entry) {
  std::size_t count = 0;
  if (llvm::StringRef(entry.value).getAsInteger(10, count))
    fail("its external data has the {} {}, which is not a number; export the model again",
         entry.key, quote(entry.value));
  return count;
}

} // namespace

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
  return external_.span(location, offset, length);
}

} // namespace gradfuse::onnx
