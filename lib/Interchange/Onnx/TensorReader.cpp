#include "Onnx/TensorReader.h"

#include "Common/Wire.h"
#include "Onnx/Fields.h"
#include "gradfuse/Support/Text.h"

namespace gradfuse::onnx {
namespace {

/// Elements that are stored field by field. One packed run of floats needs no copy.
Bytes readTypedData(const Bytes &file, std::string_view message, DType dtype) {
  const std::size_t width = byteWidth(dtype);
  std::vector<std::string_view> runs;
  std::string data;
  forEachField(message, [&](const Field &field) {
    const std::uint32_t number = field.number();
    if ((number == TensorProto::FloatData && dtype == DType::Float32) ||
        (number == TensorProto::DoubleData && dtype == DType::Float64))
      runs.push_back(field.fixedWidth(width));
    // A 16-bit float is stored as the integer of its bits.
    if (number == TensorProto::Int32Data || number == TensorProto::Int64Data ||
        number == TensorProto::UInt64Data)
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

Type typeOf(StoredTensor tensor) {
  Shape shape;
  forEachField(tensor.message, [&](const Field &field) {
    if (field.number() == TensorProto::Dims)
      field.forEachInteger([&](std::int64_t dim) { shape.push_back(dim); });
  });
  requireValidShape(shape);
  return {dtypeOf(integerField(tensor.message, TensorProto::ElementType)), shape};
}

bool isHollow(StoredTensor tensor) {
  bool hollow = true;
  forEachField(tensor.message, [&](const Field &field) {
    const std::uint32_t number = field.number();
    hollow = hollow && (number == TensorProto::Name || number == TensorProto::Dims ||
                        number == TensorProto::ElementType);
  });
  return hollow;
}

Literal TensorReader::read(StoredTensor tensor) {
  const Type type = typeOf(tensor);
  const DType dtype = type.dtype;
  const bool isExternal = integerField(tensor.message, TensorProto::IsExternal) == 1;
  const std::string_view raw = bytesField(tensor.message, TensorProto::RawData);
  const std::size_t size = type.elements() * byteWidth(dtype);
  Bytes data = isExternal    ? readExternal(tensor.message, size)
               : raw.empty() ? readTypedData(file_, tensor.message, dtype)
                             : file_.share(raw);
  if (data.size() != size)
    fail("it holds {} bytes, but {} needs {}; export the model again", data.size(), toString(type),
         size);
  return {dtype, type.shape, std::move(data)};
}

Bytes TensorReader::readExternal(std::string_view message, std::size_t size) {
  std::string_view location;
  std::size_t offset = 0;
  std::size_t length = size;
  forEachField(message, [&](const Field &field) {
    if (field.number() != TensorProto::ExternalData)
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
