#include "gradfuse/Tensor/Tensor.h"

#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Limits.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Tensor/Strided.h"

#include <algorithm>
#include <cstdlib>

namespace gradfuse {
namespace {

std::shared_ptr<char> allocateZeros(const Type &type) {
  const std::int64_t bytes = deviceBytes(type);
  if (bytes > limits::tensorBytes)
    fail("a tensor of type {} takes {}, which is too large to hold in memory", toString(type),
         formatBytes(bytes));
  void *memory = std::calloc(std::max<std::int64_t>(bytes, 1), 1);
  if (!memory)
    failSystem("out of memory: a tensor of type {} takes {}", toString(type), formatBytes(bytes));
  return {static_cast<char *>(memory), std::free};
}

Tensor copyOf(const Type &type, const char *bytes) {
  Tensor copy(type);
  std::copy_n(bytes, copy.byteSize(), copy.bytes());
  return copy;
}

} // namespace

Tensor::Tensor(Type type) : Tensor(std::move(type), nullptr) { data_ = allocateZeros(type_); }

Tensor::Tensor(Type type, std::shared_ptr<char> data)
    : type_(std::move(type)), size_(deviceBytes(type_) / byteWidth(type_.dtype)),
      data_(std::move(data)) {}

Tensor Tensor::of(const Literal &literal) {
  const Type &type = literal.type();
  const char *bytes = literal.bytes().data();
  if (literal.isSplat())
    return readView(copyOf({type.dtype}, bytes), StridedView::broadcast({}, type.shape));
  if (type.elements() == 0 || reinterpret_cast<std::uintptr_t>(bytes) % byteWidth(type.dtype) != 0)
    return copyOf(type, bytes);
  return {type, {std::make_shared<Literal>(literal), const_cast<char *>(bytes)}};
}

Literal Tensor::literal() const {
  ensure(type_.layout.isRowMajor(), "a literal is row-major");
  return {dtype(), shape(), Bytes(data_, {bytes(), byteSize()})};
}

double Tensor::doubleAt(std::int64_t index) const {
  return loadDouble(dtype(), bytes() + index * byteWidth(dtype()));
}

std::int64_t Tensor::integerAt(std::int64_t index) const {
  return loadInteger(dtype(), bytes() + index * byteWidth(dtype()));
}

Tensor Tensor::viewAs(Type type) const {
  Tensor view(std::move(type), data_);
  if (view.byteSize() != byteSize())
    fail("a buffer of type {} cannot be read as {}: their sizes differ", toString(type_),
         toString(view.type_));
  return view;
}

Tensor Tensor::clone() const { return copyOf(type_, bytes()); }

} // namespace gradfuse
