#include "Torch/Dims.h"

#include "Common/BoundValues.h"
#include "Common/DimSizes.h"
#include "Common/StoredData.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace gradfuse::torch {
namespace {

/// Binds the symbol of a dim that has that size. The dim may be a multiple of it, with an offset.
void solveDim(const SymbolicInt &dim, std::int64_t size, Symbols &symbols) {
  if (symbols.evaluate(dim))
    return;
  const std::string_view symbol = firstSymbolOf(dim.expression);
  Symbols trial;
  trial.bind(symbol, 0);
  const std::optional<double> offset = trial.evaluate(dim);
  trial.bind(symbol, 1);
  if (const std::optional<double> next = trial.evaluate(dim); offset && next && *next != *offset)
    symbols.bind(symbol, std::floor((static_cast<double>(size) - *offset) / (*next - *offset)));
}

void solveInput(const Program &program, std::string_view name, IntsRef shape, Symbols &symbols) {
  const auto declared = program.graph.tensors.find(name);
  if (declared != program.graph.tensors.end() && declared->second.sizes.size() == shape.size())
    for (const auto [dim, size] : llvm::zip(declared->second.sizes, shape))
      solveDim(dim, size, symbols);
}

void checkRanges(const Program &program, const Symbols &symbols) {
  // Backwards, "s1" comes before "2*s1".
  for (const auto &[expression, range] : llvm::reverse(program.ranges)) {
    const std::optional<double> value = symbols.evaluate(expression);
    if (!value)
      continue;
    // torch.export starts each dim that it finds by itself at 2, and runs it with 1 as well.
    const std::int64_t least = range.least == 2 && !range.most ? 1 : range.least.value_or(0);
    if (const std::int64_t size = toInteger(*value);
        size < least || size > range.most.value_or(size))
      fail("dim {} is {}, but the model was exported for {}; give such a size, or export it with a "
           "wider range",
           quote(expression), size,
           range.most ? fmt::format("{} to {}", least, *range.most)
                      : fmt::format("{} or more", least));
  }
}

void checkGuards(const Program &program, llvm::ArrayRef<BoundInput> inputs, Symbols symbols,
                 const Diagnostics &diagnostics) {
  bool isExample = true;
  for (const BoundInput &input : inputs) {
    if (program.graph.tensors.count(input.name) == 0)
      continue;
    const TensorMeta &meta = metaOf(program.graph, input.name);
    for (std::int64_t axis = 0; axis < input.type.rank(); ++axis) {
      symbols.bind(fmt::format("{}.size()[{}]", input.name, axis),
                   static_cast<double>(input.type.dim(axis)));
      isExample &= meta.sizes[axis].example == input.type.dim(axis);
    }
  }
  if (isExample)
    return;
  for (const std::string &guard : program.guards) {
    const std::optional<double> holds = symbols.evaluate(guard);
    if (!holds)
      diagnostics.warn(
          fmt::format("the model was exported only for sizes where {}, which gradfuse cannot check",
                      quote(guard)));
    else if (*holds == 0)
      fail("the model was exported only for sizes where {}; give such sizes, or export it with "
           "these",
           quote(guard));
  }
}

/// A Python number among the inputs stands for a size, and so must be bound.
void bindNumbers(const Program &program, const ImportOptions &options, Symbols &symbols) {
  for (const InputSpec &input : program.inputs) {
    const auto number = program.graph.numbers.find(input.placeholder);
    if (number == program.graph.numbers.end())
      continue;
    const auto &[dtype, symbol] = number->second;
    const auto bound = options.values.find(input.placeholder);
    if (bound == options.values.end())
      fail("input {} is a Python number, which must be known at compile time; give it, as with {}",
           quote(input.placeholder), bindFlag(input.placeholder, {dtype}, symbol.example));
    if (const Literal &value = bound->second.value; value.type().elements() == 1)
      solveDim(symbol, value.integerAt(0), symbols);
  }
}

} // namespace

ModelInput declaredInput(const FxGraph &graph, std::string_view name, const Symbols &symbols) {
  const auto found = graph.tensors.find(name);
  if (const auto number = graph.numbers.find(name); number != graph.numbers.end())
    return {name, true, elementTypeOf(number->second.first), std::vector<DeclaredDim>()};
  if (found == graph.tensors.end())
    return {name, false, 0, std::nullopt};
  std::vector<DeclaredDim> dims;
  for (const SymbolicInt &dim : found->second.sizes) {
    const std::optional<double> size = symbols.evaluate(dim);
    const bool isFixed = size && !isOneSymbol(dim.expression);
    dims.push_back({isFixed ? toInteger(*size) : -1, isFixed ? "" : firstSymbolOf(dim.expression),
                    dim.example});
  }
  return {name, true, found->second.elementType(), dims};
}

std::vector<ModelInput> declaredInputs(const Program &program, const Symbols &symbols) {
  std::vector<ModelInput> inputs;
  for (const InputSpec &input : program.inputs)
    if (input.kind == InputSpec::Kind::Input)
      inputs.push_back(declaredInput(program.graph, input.placeholder, symbols));
  return inputs;
}

std::vector<BoundInput> bindDims(const Program &program, const ImportOptions &options,
                                 Symbols &symbols, const Diagnostics &diagnostics) {
  ImportOptions remaining = options;
  const std::vector<std::string> all = DimSizes(declaredInputs(program)).names();
  // torch.export forgets the name that the user gave a dim.
  if (all.size() == 1 && options.dims.size() == 1 && !options.dims.contains(all[0])) {
    diagnostics.note(
        fmt::format("--dim={} is taken for the model's one open dim, which the file calls {}",
                    options.dims.begin()->first, all[0]));
    remaining.dims = {{all[0], options.dims.begin()->second}};
  }
  for (const auto &[name, size] : remaining.dims)
    symbols.bind(name, static_cast<double>(size));
  for (const auto &[name, shape] : options.inputShapes)
    solveInput(program, name, shape, symbols);
  bindNumbers(program, options, symbols);
  for (const auto &[name, bound] : options.values)
    solveInput(program, name, bound.value.type().shape, symbols);
  for (const auto &[name, tensor] : options.givenInputs)
    solveInput(program, name, tensor.type().shape, symbols);
  for (const auto &[name, shape] : options.offeredShapes)
    solveInput(program, name, shape, symbols);
  for (const auto &[name, size] : options.offeredDims)
    if (!symbols.evaluate(name))
      symbols.bind(name, static_cast<double>(size));

  // A symbol may stand alone in no dim, and so be unknown to bindInputs.
  const std::vector<ModelInput> declared = declaredInputs(program, symbols);
  const std::vector<std::string> alone = DimSizes(declared).names();
  for (const std::string &name : all) {
    if (!llvm::is_contained(alone, name))
      remaining.dims.erase(name);
    else if (const std::optional<double> size = symbols.evaluate(name))
      remaining.dims.emplace(name, toInteger(*size));
  }
  std::vector<BoundInput> inputs = bindInputs(declared, remaining);
  checkRanges(program, symbols);
  checkGuards(program, inputs, symbols, diagnostics);
  return inputs;
}

} // namespace gradfuse::torch
