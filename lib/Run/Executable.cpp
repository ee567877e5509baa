#include "Executable.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Tensor/Convert.h"

#include <llvm/ADT/STLExtras.h>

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

Literal hostView(const Tensor &tensor) {
  const Type &type = tensor.type();
  return (type.layout.isRowMajor() ? tensor.viewAs(type.plain()) : convertLayout(tensor, {}))
      .literal();
}

Literal toHost(const Tensor &tensor) {
  const Literal view = hostView(tensor);
  return view.bytes().data() == tensor.bytes() ? Tensor::of(view).clone().literal() : view;
}

bool StepInterface::trains() const {
  return llvm::any_of(ports, [](const Port &port) { return port.isTrained(); });
}

std::optional<std::size_t> StepInterface::findOutput(std::string_view name) const {
  for (std::size_t i = 0; i < outputs.size(); ++i)
    if (outputs[i].first == name)
      return i;
  return std::nullopt;
}

std::optional<std::size_t> StepInterface::lossOutput() const {
  const std::optional<std::size_t> loss = findOutput(lossName);
  return loss && outputs[*loss].second.elements() == 1 ? loss : std::nullopt;
}

Literal Executable::get(std::size_t port) const { return toHost(peek(port)); }

} // namespace gradfuse
