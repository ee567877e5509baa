#include "Purpose.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse::inspect {
namespace {

struct Wording {
  Op op;
  std::string_view words;
};

/// An op without a row goes by its name, with "backward" in place of "Grad".
constexpr auto wordings = std::to_array<Wording>({
    {Op::MatMul, "Matrix product"},
    {Op::BatchMatMul, "Matrix product"},
    {Op::Conv2D, "Convolution"},
    {Op::Conv2DBackpropInput, "Convolution backward to the input"},
    {Op::Conv2DBackpropFilter, "Convolution backward to the filter"},
    {Op::BiasAdd, "Bias"},
    {Op::BiasAddGrad, "Bias backward"},
    {Op::GeLU, "GELU"},
    {Op::GeLUGrad, "GELU backward"},
    {Op::ReluGrad, "ReLU backward"},
    {Op::AddN, "Sum"},
    {Op::ReduceMean, "Mean"},
    {Op::SparseSoftmaxCrossEntropyWithLogits, "Cross-entropy"},
    {Op::SoftmaxCrossEntropyWithLogits, "Cross-entropy"},
    {Op::SigmoidCrossEntropyWithLogits, "Binary cross-entropy"},
    {Op::SigmoidCrossEntropyWithLogitsGrad, "Binary cross-entropy backward"},
    {Op::UnsortedSegmentSum, "Sum of rows by index"},
    {Op::TransData, "Format conversion"},
    {Op::TensorMove, "Copy"},
});

constexpr auto updates = std::to_array<Wording>({
    {Op::ApplyGradientDescent, "SGD"},
    {Op::ScatterAdd, "Sparse SGD"},
    {Op::ApplyMomentum, "Momentum"},
    {Op::Adam, "Adam"},
    {Op::AdamWeightDecay, "AdamW"},
    {Op::Lamb, "LAMB"},
});

const Wording *findWording(llvm::ArrayRef<Wording> table, std::string_view op) {
  const auto *row = llvm::find_if(table, [&](const Wording &row) { return opName(row.op) == op; });
  return row != table.end() ? row : nullptr;
}

std::string wordsFor(llvm::StringRef op) {
  if (const Wording *row = findWording(wordings, op))
    return std::string(row->words);
  const bool isGradient = op.consume_back("Grad");
  return op.str() + (isGradient ? " backward" : "");
}

/// The nodes of an update have the name of its weight as their source.
std::string updatedWeights(const Compilation &compiled, const KernelEntry &kernel) {
  std::vector<std::string> weights = kernel.sources;
  llvm::erase_if(weights, [&](const std::string &name) { return !compiled.isTrained(name); });
  if (weights.size() > 1)
    return fmt::format(" of {} and {} more", weights.front(), weights.size() - 1);
  return weights.empty() ? "" : " of " + weights.front();
}

} // namespace

std::vector<Phase> phasesOf(const Compilation &compiled) {
  std::vector<Phase> phases;
  llvm::StringMap<Phase> phaseOfBuffer;
  const auto bufferOf = [&](const std::string &name) {
    const TensorEntry *tensor = &compiled.tensor(name);
    while (tensor->viewOf)
      tensor = &compiled.tensor(*tensor->viewOf);
    return tensor->name;
  };
  for (const KernelEntry *kernel : compiled.launches) {
    const std::string source = kernel->sources.empty() ? "" : kernel->sources.front();
    Phase phase = kernel->isBackward                                    ? Phase::Backward
                  : source == "optimizer" || compiled.isTrained(source) ? Phase::Update
                                                                        : Phase::Forward;
    // A conversion or a sum of gradients comes from no node, and belongs with what it reads.
    for (std::size_t index = 0; phase == Phase::Forward && index < kernel->inputs.size(); ++index)
      phase = phaseOfBuffer.lookup(bufferOf(kernel->inputs[index]));
    for (const std::string &output : kernel->outputs)
      phaseOfBuffer[output] = phase;
    phases.push_back(phase);
  }
  return phases;
}

std::string purposeOf(const Compilation &compiled, const KernelEntry &kernel) {
  llvm::SmallVector<llvm::StringRef> ops;
  llvm::SplitString(kernel.op == Op::Fused ? std::string_view(kernel.ops) : opName(kernel.op), ops);
  if (ops.empty())
    return std::string(shortName(kernel));
  std::vector<std::string> parts;
  for (const llvm::StringRef op : ops) {
    const Wording *update = findWording(updates, op);
    std::string words =
        update ? fmt::format("{} update{}", update->words, updatedWeights(compiled, kernel))
               : wordsFor(op);
    if (!llvm::is_contained(parts, words))
      parts.push_back(std::move(words));
  }
  return llvm::join(parts, ", ");
}

} // namespace gradfuse::inspect
