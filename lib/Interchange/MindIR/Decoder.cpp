#include "MindIR/Decoder.h"

#include "Common/Wire.h"
#include "gradfuse/Support/Limits.h"

#include <llvm/ADT/STLExtras.h>

#include <array>

namespace gradfuse::mindir {
namespace {

enum TensorField {
  Dims = 1,
  ElementType = 2,
  TensorName = 7,
  RawData = 9,
  ExternalData = 12,
  RefKey = 13,
  Compression = 16,
};
enum ExternalField { ExternalLocation = 1, ExternalOffset, ExternalLength };
enum AttributeField {
  OneFloat = 2,
  OneInteger = 3,
  OneDouble = 4,
  OneString = 5,
  Floats = 8,
  Doubles = 9,
  Integers = 10,
  Strings = 11,
  StoredTensors = 12,
  OldTag = 15,
  Kind = 16,
  Children = 17,
};
enum AttributeKind {
  BoolKind = 9,
  TensorKind = 17,
  TensorsKind = 19,
  TupleKind = 20,
  ListKind = 21,
  StateMonadKind = 23,
  InputOutputMonadKind = 24,
  NoneKind = 25,
};

/// The fields of an AttributeProto.
struct Encoded {
  explicit Encoded(std::string_view message) {
    forEachField(message, [&](const Field &field) {
      if (field.number() == Kind)
        kind = field.integer();
      else if (field.number() == OldTag)
        tag = field.bytes();
      else if (field.number() == StoredTensors)
        tensor = field.bytes();
      else if (field.number() == Children)
        children.push_back(field.bytes());
    });
  }

  std::int64_t kind = 0;
  /// In the old dialect, what it holds: "scalar:Tuple[value1,value2,],".
  std::string_view tag;
  std::optional<std::string_view> tensor;
  std::vector<std::string_view> children;
};

/// A Python float may be stored as float32, and yet be meant for a float64 tensor. A float32 that a
/// short decimal rounds to stands for that decimal.
double asWritten(double stored) {
  double decimal = 0;
  return !llvm::StringRef(fmt::format("{:.6g}", stored)).getAsDouble(decimal) &&
                 static_cast<float>(decimal) == stored
             ? decimal
             : stored;
}

std::vector<Value> readScalars(std::string_view message, bool areBools) {
  std::vector<Value> scalars;
  const auto addReals = [&](const Field &field, DType dtype) {
    const std::string_view bytes = field.fixedWidth(byteWidth(dtype));
    for (std::size_t offset = 0; offset < bytes.size(); offset += byteWidth(dtype)) {
      const double stored = loadDouble(dtype, bytes.data() + offset);
      scalars.push_back(Value::of(dtype == DType::Float32 ? asWritten(stored) : stored));
    }
  };
  forEachField(message, [&](const Field &field) {
    const std::uint32_t number = field.number();
    if (number == OneFloat || number == Floats)
      addReals(field, DType::Float32);
    else if (number == OneDouble || number == Doubles)
      addReals(field, DType::Float64);
    else if (number == OneString || number == Strings)
      scalars.push_back(Value::of(field.bytes()));
    else if (number == OneInteger || number == Integers)
      field.forEachInteger([&](std::int64_t integer) {
        scalars.push_back(areBools ? Value::of(integer != 0) : Value::of(integer));
      });
  });
  return scalars;
}

/// The old dialect flattens a tuple, and keeps its nesting in the tag.
Value nestAsTagged(std::string_view tag, llvm::ArrayRef<Value> scalars) {
  std::vector<std::vector<Value>> open(1);
  for (; !tag.empty(); tag.remove_prefix(1)) {
    if (tag.front() == '[' && std::ssize(open) <= limits::nesting) {
      open.emplace_back();
    } else if (tag.front() == ']' && open.size() > 1) {
      Value closed = Value::tuple(std::move(open.back()));
      open.pop_back();
      open.back().push_back(std::move(closed));
    } else if (tag.starts_with("value")) {
      if (scalars.empty())
        refuseDamagedFile();
      open.back().push_back(scalars.front());
      scalars = scalars.drop_front();
    }
  }
  if (open.size() != 1 || open.front().size() != 1)
    refuseDamagedFile();
  return open.front().front();
}

} // namespace

TensorHeader::TensorHeader(std::string_view message) {
  forEachField(message, [&](const Field &field) {
    if (field.number() == Dims)
      field.forEachInteger([&](std::int64_t dim) { dims.push_back(dim); });
    else if (field.number() == ElementType)
      elementType = field.integer();
    else if (field.number() == TensorName)
      name = field.bytes();
    else if (field.number() == RawData)
      data = field.bytes();
    else if (field.number() == ExternalData)
      externalData = field.bytes();
    else if (field.number() == RefKey)
      checkpointName = field.bytes();
    else if (field.number() == Compression)
      isCompressed = field.integer() != 0;
  });
  constexpr std::int64_t float64 = 11, otherFloat64 = 17, int4 = 18, onnxInt4 = 22;
  if (elementType == otherFloat64)
    elementType = float64;
  else if (elementType == int4)
    elementType = onnxInt4;
}

std::vector<TensorHeader> weightHeaders(llvm::ArrayRef<std::string_view> messages) {
  std::vector<TensorHeader> headers(messages.begin(), messages.end());
  for (TensorHeader &header : headers)
    if (header.checkpointName.empty())
      header.checkpointName = localName(header.name);
  llvm::stable_sort(headers, [](const TensorHeader &a, const TensorHeader &b) {
    return a.checkpointName < b.checkpointName;
  });
  return headers;
}

bool isTrainedByDefault(llvm::StringRef name, DType dtype) {
  constexpr std::array statistics{"moving_mean", "moving_variance", "running_mean", "running_var"};
  return isFloat(dtype) && !llvm::is_contained(statistics, name.substr(name.rfind('.') + 1));
}

std::optional<TensorHeader> declaredTensor(const ModelNode &node) {
  Encoded type(node.declaredType);
  if (!type.children.empty())
    type = Encoded(type.children.front());
  if (type.kind != TensorsKind || !type.tensor)
    return std::nullopt;
  return TensorHeader(*type.tensor);
}

Literal Decoder::tensor(const TensorHeader &header) const {
  if (header.isCompressed)
    fail("its data is compressed; export the model without compression");
  requireValidShape(header.dims);
  const Type type{dtypeOf(header.elementType), header.dims};
  Bytes data = file_.share(header.data.value_or(""));
  if (header.externalData) {
    const std::string_view place = *header.externalData;
    data = external_.span(bytesField(place, ExternalLocation), integerField(place, ExternalOffset),
                          integerField(place, ExternalLength));
  }
  if (const std::size_t size = type.elements() * byteWidth(type.dtype); data.size() != size)
    fail("it holds {} bytes, but {} needs {}; export the model again", data.size(), toString(type),
         size);
  return {type.dtype, type.shape, std::move(data)};
}

Value Decoder::value(std::string_view message, int depth) const {
  if (depth > limits::nesting)
    fail("a tuple may nest {} deep; flatten it", limits::nesting);
  const Encoded encoded(message);
  if (encoded.tensor) {
    const TensorHeader header(*encoded.tensor);
    return header.data || header.externalData ? Value::of(tensor(header))
                                              : Value::of(dtypeOf(header.elementType));
  }
  if (encoded.kind == StateMonadKind || encoded.kind == InputOutputMonadKind ||
      encoded.tag.starts_with("Monad:"))
    return Value::of(Monad{});
  if (encoded.kind == NoneKind || encoded.tag == "none")
    return {};
  const std::vector<Value> scalars = readScalars(message, encoded.kind == BoolKind);
  if (encoded.tag.starts_with("scalar:"))
    return nestAsTagged(encoded.tag, scalars);
  if (encoded.kind == TupleKind || encoded.kind == ListKind) {
    std::vector<Value> items;
    for (const std::string_view child : encoded.children)
      items.push_back(value(child, depth + 1));
    return Value::tuple(std::move(items));
  }
  if (encoded.kind >= TensorKind || scalars.size() != 1)
    fail("a value of MindIR's kind {} is not supported; use tensors, numbers, strings and tuples",
         encoded.kind);
  return scalars.front();
}

} // namespace gradfuse::mindir
