#include "Document.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::akg {
namespace {

const AttrDesc *lookUpAttr(const OpDesc &op, std::string_view name) {
  const auto found =
      llvm::find_if(op.attrs, [&](const AttrDesc &attr) { return attr.name == name; });
  return found == op.attrs.end() ? nullptr : &*found;
}

/// Null if the attribute has another type.
template <class T> const T *attrAs(const OpDesc &op, std::string_view name) {
  const AttrDesc *attr = lookUpAttr(op, name);
  if (!attr)
    fail("the attribute {} is missing", quote(name));
  return std::get_if<T>(&attr->value);
}

} // namespace

bool OpDesc::has(std::string_view attr) const { return lookUpAttr(*this, attr) != nullptr; }

bool OpDesc::flag(std::string_view attr) const {
  if (!has(attr))
    return false;
  const auto *value = attrAs<bool>(*this, attr);
  return value ? *value : integer(attr) != 0;
}

double OpDesc::number(std::string_view attr) const {
  const auto *value = attrAs<double>(*this, attr);
  return value ? *value : static_cast<double>(integer(attr));
}

std::int64_t OpDesc::integer(std::string_view attr) const {
  const Ints values = integers(attr);
  if (values.size() != 1)
    fail("the attribute {} must be one integer, but is {}", quote(attr), toString(values));
  return values[0];
}

Ints OpDesc::integers(std::string_view attr) const {
  if (const auto *one = attrAs<std::int64_t>(*this, attr))
    return {*one};
  if (const auto *list = attrAs<Ints>(*this, attr))
    return *list;
  fail("the attribute {} must hold integers", quote(attr));
}

TensorId Document::add(TensorDesc tensor) {
  tensors.push_back(std::move(tensor));
  return tensors.size() - 1;
}

Ints Document::partOfEachTensor() const {
  Ints partOf(tensors.size(), -1);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    partOf[outputs[i]] = parts.empty() ? 0 : parts[i];
  for (const OpDesc &op : llvm::reverse(ops))
    for (const TensorId input : op.inputs)
      if (partOf[input] < 0)
        partOf[input] = partOf[op.output];
  return partOf;
}

Type describedType(DType dtype, IntsRef shape, Format format) {
  return {dtype, shape.empty() ? Shape{1} : Shape(shape.begin(), shape.end()),
          Layout{.format = format, .lowered = format != Format::Default}};
}

} // namespace gradfuse::akg
