#include "Functions.h"

#include "gradfuse/Akg/Akg.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse::codegen {

std::size_t Functions::numberOf(const KernelEntry &kernel, Launch launch) {
  std::string key = fmt::format("{} {} {}", opName(kernel.op), kernel.attrs.hash(), kernel.info);
  for (const Type &type : llvm::concat<Type>(launch.inputs, launch.outputs))
    key += toString(type);
  for (const std::size_t argument : launch.arguments)
    key += ' ' + std::to_string(argument);
  auto &candidates = known_[key];
  for (const auto &[attrs, number] : candidates)
    if (attrs == kernel.attrs)
      return number;

  launch.operation =
      kernel.op == Op::Fused ? decode(kernel.info) : Operation{kernel.op, kernel.attrs};
  functions_.push_back(writeKernel(lowerKernel(launch)));
  return candidates.emplace_back(kernel.attrs, functions_.size() - 1).second;
}

Operation Functions::decode(const std::string &info) const {
  const auto file = bundle_.kernelFiles.find(info);
  if (file == bundle_.kernelFiles.end())
    fail("its file {} is missing", quote(info));
  std::vector<Operation> kernels =
      withContext([&] { return info; }, [&] { return readAkgKernels(file->second); });
  if (kernels.size() != 1)
    fail("{} must hold one kernel, but holds {}", info, kernels.size());
  return std::move(kernels.front());
}

} // namespace gradfuse::codegen
