#include "Onnx/TensorReader.h"

#include "Common/Building.h"
#include "Common/Wire.h"
#include "Onnx/Fields.h"
#include "gradfuse/Support/Text.h"

#include <functional>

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

/// The functions of --grad-rules come from another file than the model.
bool liesIn(const Bytes &file, std::string_view part) {
  const std::less_equal<> precedes;
  return precedes(file.data(), part.data()) && precedes(part.data(), file.data() + file.size());
}

std::size_t parseByteCount(const Entry &entry) {
  std::size_t count = 0;
  if (llvm::StringRef(entry.value).getAsInteger(10, count))
    fail("its external data has the {} {}, which is not a number; export the model again",
         entry.key, quote(entry.value));
  return count;
}

Shape readShape(std::string_view message, std::uint32_t number) {
  Shape shape;
  forEachField(message, [&](const Field &field) {
    if (field.number() == number)
      field.forEachInteger([&](std::int64_t dim) { shape.push_back(dim); });
  });
  requireValidShape(shape);
  return shape;
}

} // namespace

std::optional<Packing> packingOf(StoredTensor tensor) {
  if (tensor.isSparse)
    return std::nullopt;
  Packing packing{integerField(tensor.message, TensorProto::ElementType)};
  if (packing.bits() == 0)
    return std::nullopt;
  packing.shape = readShape(tensor.message, TensorProto::Dims);
  return packing;
}

void refusePacked(const Packing &packing) {
  fail("the element type {} is supported only for initializers that QuantizeLinear or "
       "DequantizeLinear read directly; use integers of 8 bits",
       elementTypeName(packing.elementType));
}

Type typeOf(StoredTensor tensor) {
  if (const std::optional<Packing> packing = packingOf(tensor))
    return {DType::UInt8, {ceilDiv(elementCount(packing->shape), 8 / packing->bits())}};
  const std::string_view values =
      tensor.isSparse ? bytesField(tensor.message, SparseProto::Values) : tensor.message;
  const Shape shape = tensor.isSparse ? readShape(tensor.message, SparseProto::Dims)
                                      : readShape(tensor.message, TensorProto::Dims);
  return {dtypeOf(integerField(values, TensorProto::ElementType)), shape};
}

bool isHollow(StoredTensor tensor) {
  bool hollow = !tensor.isSparse;
  forEachField(tensor.message, [&](const Field &field) {
    const std::uint32_t number = field.number();
    hollow = hollow && (number == TensorProto::Name || number == TensorProto::Dims ||
                        number == TensorProto::ElementType);
  });
  return hollow;
}

Literal TensorReader::read(StoredTensor tensor) {
  if (const std::optional<Packing> packing = packingOf(tensor))
    refusePacked(*packing);
  return readAsStored(tensor);
}

Literal TensorReader::readAsStored(StoredTensor tensor) {
  if (tensor.isSparse)
    return readSparse(tensor.message);
  const Type type = typeOf(tensor);
  const DType dtype = type.dtype;
  const bool isExternal = integerField(tensor.message, TensorProto::IsExternal) == 1;
  const std::string_view raw = bytesField(tensor.message, TensorProto::RawData);
  const std::size_t size = type.elements() * byteWidth(dtype);
  if (!liesIn(file_, tensor.message)) {
    if (isExternal)
      fail("a function of --grad-rules cannot have external data; save that file in one piece");
    const Bytes copy{std::string(tensor.message)};
    return TensorReader(copy, external_).readAsStored({copy.view()});
  }
  Bytes data = isExternal    ? readExternal(tensor.message, size)
               : raw.empty() ? readTypedData(file_, tensor.message, dtype)
                             : file_.share(raw);
  if (data.size() != size)
    fail("it holds {} bytes, but {} needs {}; export the model again", data.size(), toString(type),
         size);
  return {dtype, type.shape, std::move(data)};
}

/// The indices are row-major positions, or a row of coordinates for each value.
Literal TensorReader::readSparse(std::string_view message) {
  const Type type = typeOf({message, true});
  const Literal values = read({bytesField(message, SparseProto::Values)});
  const std::int64_t count = values.type().elements();
  const std::size_t width = byteWidth(type.dtype);
  std::string data(tableSize(type.shape) * width, '\0');
  if (count == 0)
    return {type.dtype, type.shape, Bytes(std::move(data))};
  const Literal indices = read({bytesField(message, SparseProto::Indices)});
  const Shape dims = indices.type().rank() == 1 ? Shape{type.elements()} : type.shape;
  if (indices.type().elements() != count * std::ssize(dims))
    fail("it has {} values, but their indices are {}; export the model again", count,
         toString(indices.type()));
  for (std::int64_t value = 0, next = 0; value < count; ++value) {
    std::int64_t position = 0;
    for (const std::int64_t dim : dims)
      position = position * dim + wrapIndex(indices.integerAt(next++), dim);
    values.bytes().view().copy(&data[position * width], width, value * width);
  }
  return {type.dtype, type.shape, Bytes(std::move(data))};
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
