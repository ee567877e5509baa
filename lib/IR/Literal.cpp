#include "gradfuse/IR/Literal.h"

#include "gradfuse/Support/Error.h"

#include <cstring>

namespace gradfuse {

template <class T>
static Bytes encodeElements(DType dtype, llvm::ArrayRef<T> values,
                            void (*store)(DType, void *, T)) {
  const std::size_t width = byteWidth(dtype);
  std::string data(values.size() * width, '\0');
  for (std::size_t index = 0; index < values.size(); ++index)
    store(dtype, &data[index * width], values[index]);
  return Bytes(std::move(data));
}

Literal::Literal() : Literal(splat(DType::Float32, {}, 0)) {}

Literal::Literal(DType dtype, Shape shape, Bytes data) {
  Type type{dtype, std::move(shape)};
  const std::size_t whole = type.elements() * byteWidth(dtype);
  if (data.size() != whole && data.size() != byteWidth(dtype))
    fail("a tensor of type {} takes {} bytes, but has {}", toString(type), whole, data.size());
  content_ = std::make_shared<const Content>(
      Content{std::move(type), whole == 0 ? Bytes() : std::move(data)});
}

Literal Literal::splat(DType dtype, Shape shape, double value) {
  return ofDoubles(dtype, std::move(shape), value);
}

Literal Literal::ofDoubles(DType dtype, Shape shape, llvm::ArrayRef<double> values) {
  return {dtype, std::move(shape), encodeElements(dtype, values, storeDouble)};
}

Literal Literal::ofIntegers(DType dtype, Shape shape, IntsRef values) {
  return {dtype, std::move(shape), encodeElements(dtype, values, storeInteger)};
}

const char *Literal::address(std::int64_t index) const {
  const std::size_t offset = isSplat() ? 0 : index * byteWidth(type().dtype);
  ensure(offset < bytes().size(), "an index lies inside its literal");
  return bytes().data() + offset;
}

double Literal::doubleAt(std::int64_t index) const {
  return loadDouble(type().dtype, address(index));
}

std::int64_t Literal::integerAt(std::int64_t index) const {
  return loadInteger(type().dtype, address(index));
}

Ints Literal::integers() const {
  Ints values(type().elements());
  for (std::size_t index = 0; index < values.size(); ++index)
    values[index] = integerAt(static_cast<std::int64_t>(index));
  return values;
}

Literal Literal::compacted() const {
  const std::size_t width = byteWidth(type().dtype);
  const std::string_view data = bytes().view();
  // Uniform data equals itself shifted by one element.
  if (data.size() <= width || data.substr(width) != data.substr(0, data.size() - width))
    return *this;
  return {type().dtype, type().shape, Bytes(std::string(data.substr(0, width)))};
}

Literal Literal::reshaped(Shape shape) const {
  if (elementCount(shape) != type().elements())
    fail("cannot reshape {} to {}", toString(type().shape), toString(shape));
  return {type().dtype, std::move(shape), bytes()};
}

bool Literal::operator==(const Literal &other) const {
  return content_ == other.content_ ||
         (type() == other.type() && bytes().view() == other.bytes().view());
}

} // namespace gradfuse
