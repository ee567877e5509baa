#include "Functions.h"

#include "StoredForm.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Parallel.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace gradfuse::codegen {

bool Functions::FunctionKey::operator==(const FunctionKey &other) const {
  return kernel->op == other.kernel->op && kernel->bodyFile == other.kernel->bodyFile &&
         kernel->attrs == other.kernel->attrs && tensors == other.tensors;
}

std::size_t Functions::FunctionKeyHash::operator()(const FunctionKey &key) const {
  const auto &[kernel, tensors] = key;
  llvm::hash_code hash = llvm::hash_combine(kernel->op, kernel->bodyFile, kernel->attrs.hash(),
                                            llvm::ArrayRef<std::size_t>(tensors.arguments));
  for (const Type &type : llvm::concat<const Type>(tensors.inputs, tensors.outputs))
    hash = llvm::hash_combine(hash, IntsRef(type.shape));
  return hash;
}

std::size_t Functions::numberOf(const KernelEntry &kernel, loops::LaunchTensors tensors) {
  return numbers_.try_emplace({&kernel, std::move(tensors)}, numbers_.size()).first->second;
}

std::vector<KernelCode> Functions::write(unsigned threads) const {
  std::vector<const FunctionKey *> keys(numbers_.size());
  for (const auto &[key, number] : numbers_)
    keys[number] = &key;
  // Each thread reserves address space for a heap of its own, which counts against `ulimit -v`.
  constexpr unsigned mostThreads = 4;
  std::vector<KernelCode> functions(keys.size());
  forEachInParallel(keys.size(), std::min(threads > 0 ? threads : mostThreads, mostThreads),
                    [&](std::size_t number) { functions[number] = writeFunction(*keys[number]); });
  return functions;
}

KernelCode Functions::writeFunction(const FunctionKey &key) const {
  return withContext([&] { return "kernel " + quote(key.kernel->name); },
                     [&] {
                       Operation operation = program_.operationOf(*key.kernel);
                       if (operation.op == Op::Fused)
                         operation.regions.front() = std::make_shared<const Graph>(
                             storedFormOf(*operation.regions.front()));
                       return printer_.write(lowerKernel(operation, key.tensors, printer_.library));
                     });
}

} // namespace gradfuse::codegen
