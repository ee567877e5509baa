#include "Functions.h"

#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Parallel.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace gradfuse::codegen {

bool Functions::Launch::operator==(const Launch &other) const {
  return kernel->op == other.kernel->op && kernel->info == other.kernel->info &&
         kernel->attrs == other.kernel->attrs && signature == other.signature;
}

std::size_t Functions::LaunchHash::operator()(const Launch &launch) const {
  const auto &[kernel, signature] = launch;
  llvm::hash_code hash = llvm::hash_combine(kernel->op, kernel->info, kernel->attrs.hash(),
                                            llvm::ArrayRef<std::size_t>(signature.arguments));
  for (const Type &type : llvm::concat<const Type>(signature.inputs, signature.outputs))
    hash = llvm::hash_combine(hash, IntsRef(type.shape));
  return hash;
}

std::size_t Functions::numberOf(const KernelEntry &kernel, Signature signature) {
  return numbers_.try_emplace({&kernel, std::move(signature)}, numbers_.size()).first->second;
}

std::vector<KernelCode> Functions::write(unsigned threads) const {
  std::vector<const Launch *> launches(numbers_.size());
  for (const auto &[launch, number] : numbers_)
    launches[number] = &launch;
  // Each thread reserves address space for a heap of its own, which counts against `ulimit -v`.
  constexpr unsigned mostThreads = 4;
  std::vector<KernelCode> functions(launches.size());
  forEachInParallel(launches.size(), std::min(threads > 0 ? threads : mostThreads, mostThreads),
                    [&](std::size_t number) {
                      const Launch &launch = *launches[number];
                      functions[number] =
                          withContext([&] { return "kernel " + quote(launch.kernel->name); },
                                      [&] {
                                        return writeKernel(lowerKernel(operationOf(*launch.kernel),
                                                                       launch.signature));
                                      });
                    });
  return functions;
}

Operation Functions::operationOf(const KernelEntry &kernel) const {
  if (kernel.op != Op::Fused)
    return {kernel.op, kernel.attrs};
  return readAkgKernels(writeAkgKernel(program_.operationOf(kernel), program_.graph().target).json)
      .front();
}

} // namespace gradfuse::codegen
