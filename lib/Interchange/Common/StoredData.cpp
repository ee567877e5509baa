#include "Common/StoredData.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/ForeignFile.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

namespace gradfuse::importing {

/// Judges the text alone, so that a cache may link the file to another place.
static bool staysInFolder(std::string_view location) {
  llvm::SmallVector<llvm::StringRef> parts;
  llvm::StringRef(location).split(parts, '/');
  return !parts.front().empty() && !llvm::is_contained(parts, "..") &&
         location.find('\0') == std::string_view::npos;
}

std::string elementTypeName(std::int64_t elementType) {
  // In the order of TensorProto.DataType.
  static constexpr std::array names{
      "undefined",      "float32",  "uint8",        "int8",           "uint16",
      "int16",          "int32",    "int64",        "string",         "bool",
      "float16",        "float64",  "uint32",       "uint64",         "complex64",
      "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
      "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
      "uint2",          "int2"};
  const bool known = elementType >= 0 && elementType < std::ssize(names);
  return known ? names[elementType] : std::to_string(elementType);
}

DType dtypeOf(std::int64_t elementType) {
  const std::string name = elementTypeName(elementType);
  if (const std::optional<DType> dtype = parseDType(name))
    return *dtype;
  fail("the element type {} is not supported; use bool, integers of 8 to 64 bits, or floats of 16 "
       "to 64",
       name);
}

std::int64_t elementTypeOf(DType dtype) {
  std::int64_t number = 1;
  while (elementTypeName(number) != dtypeName(dtype))
    ++number;
  return number;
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

const Bytes &ExternalFiles::whole(std::string_view location) {
  if (const auto found = mapped_.find(location); found != mapped_.end())
    return found->second;
  if (!staysInFolder(location))
    fail("its external data {} is outside the model's folder; save the model again with the data "
         "beside it",
         quote(location));
  const std::string path = plainOrCompressed(joinPath(folder_, location));
  if (!pathExists(path))
    fail("its external data file {} is missing; put it in the model's folder, {}", quote(location),
         quote(folder_));
  if (onMap_)
    onMap_(path);
  Bytes file = mapFile(path);
  withContext([&] { return "its external data file " + quote(location); },
              [&] { refuseLfsPointer(file.view()); });
  return mapped_.emplace(location, std::move(file)).first->second;
}

Bytes ExternalFiles::span(std::string_view location, std::size_t offset, std::size_t length) {
  const Bytes &file = whole(location);
  if (offset > file.size() || length > file.size() - offset)
    fail("its external data file {} is truncated: it has {} bytes, too few for {} at offset {}; "
         "download or export it again",
         quote(location), file.size(), length, offset);
  return file.share(file.view().substr(offset, length));
}

} // namespace gradfuse::importing
