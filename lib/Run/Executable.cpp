#include "Executable.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Tensor/Convert.h"

namespace gradfuse {

void checkLabel(std::string_view tensor, std::int64_t label, std::int64_t classes) {
  if (label != ignoredLabel && (label < 0 || label >= classes))
    fail("{} holds {}, but there are {} classes: a label must be from 0 to {}, or {} to be ignored",
         quote(tensor), label, classes, classes - 1, ignoredLabel);
}

Tensor toDevice(const Literal &value, const Type &type) {
  const Tensor plain = Tensor::of(value);
  return type.layout.isRowMajor() ? plain.viewAs(type) : convertLayout(plain, type.layout);
}

Literal toHost(const Tensor &tensor) {
  const Type &type = tensor.type();
  const Tensor plain =
      type.layout.isRowMajor() ? tensor.viewAs(type.plain()) : convertLayout(tensor, {});
  return (plain.bytes() == tensor.bytes() ? plain.clone() : plain).literal();
}

Literal fitToPort(const Literal &given, const Port &port) {
  const Type &type = given.type();
  if (type.dtype != port.type.dtype)
    fail("tensor {} must be {}, but is {}", quote(port.name), dtypeName(port.type.dtype),
         dtypeName(type.dtype));
  const auto isScalar = [](const Type &x) { return x.rank() <= 1 && x.elements() == 1; };
  if (type.shape != port.type.shape && !(isScalar(type) && isScalar(port.type)))
    fail("tensor {} must have the shape {}, but has {}", quote(port.name),
         toString(port.type.shape), toString(type.shape));
  return given.reshaped(port.type.shape);
}

std::optional<Literal> findInFile(const Port &port, const LiteralMap &tensors,
                                  const std::string &path) {
  const auto found = tensors.find(port.name);
  if (found == tensors.end())
    return std::nullopt;
  return withContext([&] { return path; }, [&] { return fitToPort(found->second, port); });
}

} // namespace gradfuse
