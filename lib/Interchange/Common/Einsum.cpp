// Einsum as diagonals, sums and matrix products. Operands are contracted from left to right.
#include "Common/Einsum.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <map>

namespace gradfuse::importing {
namespace {

/// A letter's code for each axis. The axes of an ellipsis count -1, -2, ... from its right end.
using Subscripts = Ints;

struct EinsumTerm {
  std::int64_t axisOf(std::int64_t label) const {
    return llvm::find(labels, label) - labels.begin();
  }
  bool has(std::int64_t label) const { return llvm::is_contained(labels, label); }

  Expr value;
  Subscripts labels;
};

Subscripts parseSubscripts(llvm::StringRef text, std::int64_t ellipsisRank) {
  Subscripts labels;
  const auto appendLetters = [&](llvm::StringRef letters) {
    if (!llvm::all_of(letters, llvm::isAlpha))
      fail("the subscripts {} may hold only letters and one '...'", quote(text));
    llvm::append_range(labels, letters);
  };
  const auto [before, after] = text.split("...");
  appendLetters(before);
  if (text.contains("..."))
    llvm::append_range(labels, axisRange(-ellipsisRank, 0));
  appendLetters(after);
  return labels;
}

EinsumTerm parseTerm(llvm::StringRef text, Expr value) {
  const std::int64_t spare = value.rank() - llvm::count_if(text, llvm::isAlpha);
  EinsumTerm term{value, parseSubscripts(text, std::max<std::int64_t>(spare, 0))};
  if (std::ssize(term.labels) != value.rank())
    fail("the subscripts {} do not fit the shape {}", quote(text), toString(value.shape()));
  return term;
}

struct LabelUse {
  std::int64_t size = 1;
  std::int64_t count = 0;
};
using LabelUses = std::map<std::int64_t, LabelUse>;

LabelUses labelUses(llvm::ArrayRef<EinsumTerm> terms) {
  LabelUses uses;
  for (const EinsumTerm &term : terms)
    for (const auto [label, size] : llvm::zip(term.labels, term.value.shape())) {
      LabelUse &use = uses[label];
      if (size != 1 && use.size != 1 && size != use.size)
        fail("the subscript '{}' stands for both {} and {} elements",
             label < 0 ? "..." : std::string(1, static_cast<char>(label)), use.size, size);
      use = {size == 1 ? use.size : size, use.count + 1};
    }
  return uses;
}

/// The ellipsis, then the letters that stand once, in alphabetical order.
Subscripts implicitOutput(const LabelUses &uses) {
  Subscripts labels;
  for (const auto &[label, use] : uses)
    if (label < 0 || use.count == 1)
      labels.push_back(label);
  return labels;
}

Subscripts explicitOutput(llvm::StringRef text, const LabelUses &uses) {
  const std::int64_t ellipsisRank = uses.empty() ? 0 : -uses.begin()->first;
  Subscripts labels = parseSubscripts(text, std::max<std::int64_t>(ellipsisRank, 0));
  for (const std::int64_t label : labels)
    if (!uses.contains(label) || llvm::count(labels, label) > 1)
      fail("the output's subscripts {} must be distinct, and come from the inputs", quote(text));
  return labels;
}

/// Drops the axes of size 1 that broadcast against another operand's.
EinsumTerm withoutBroadcastAxes(const EinsumTerm &term, const LabelUses &uses) {
  Subscripts labels;
  Shape shape;
  for (const auto [label, size] : llvm::zip(term.labels, term.value.shape()))
    if (size == uses.at(label).size) {
      labels.push_back(label);
      shape.push_back(size);
    }
  return {reshape(term.value, shape), labels};
}

/// Where a label stands twice, takes the diagonal of those two axes, which then comes last.
EinsumTerm withDistinctLabels(EinsumTerm term) {
  for (std::int64_t axis = 0; axis < std::ssize(term.labels); ++axis) {
    const std::int64_t label = term.labels[axis], first = term.axisOf(label);
    if (first == axis)
      continue;
    const Expr square = moveAxis(moveAxis(term.value, axis, -1), first, -1);
    const std::int64_t size = square.dim(-1);
    Shape flat(square.shape().begin(), square.shape().end() - 2);
    flat.push_back(size * size);
    term.value = slice(reshape(square, flat), -1, 0, size * size, size + 1);
    term.labels.erase(term.labels.begin() + axis);
    term.labels.erase(term.labels.begin() + first);
    term.labels.push_back(label);
    axis = 0;
  }
  return term;
}

Subscripts labelsWhere(const EinsumTerm &term, llvm::function_ref<bool(std::int64_t)> keep) {
  return llvm::to_vector<4>(llvm::make_filter_range(term.labels, keep));
}

Subscripts joined(IntsRef first, IntsRef second, IntsRef third = {}) {
  return llvm::to_vector<4>(llvm::concat<const std::int64_t>(first, second, third));
}

EinsumTerm summedTo(const EinsumTerm &term, IntsRef needed) {
  const auto isNeeded = [&](std::int64_t label) { return llvm::is_contained(needed, label); };
  Ints axes;
  for (const std::int64_t label : term.labels)
    if (!isNeeded(label))
      axes.push_back(term.axisOf(label));
  return {reduceSum(term.value, axes, false), labelsWhere(term, isNeeded)};
}

Expr arranged(const EinsumTerm &term, IntsRef labels) {
  Ints permutation;
  for (const std::int64_t label : labels)
    permutation.push_back(term.axisOf(label));
  return transpose(term.value, permutation);
}

Shape sizesOf(const EinsumTerm &term, IntsRef labels) {
  Shape shape;
  for (const std::int64_t label : labels)
    shape.push_back(term.value.dim(term.axisOf(label)));
  return shape;
}

Expr asMatrices(const EinsumTerm &term, IntsRef batch, IntsRef rows, IntsRef columns) {
  Shape shape = sizesOf(term, batch);
  shape.append({elementCount(sizesOf(term, rows)), elementCount(sizesOf(term, columns))});
  return reshape(arranged(term, joined(batch, rows, columns)), shape);
}

/// Multiplies two terms, and sums over every label that is not needed afterwards.
EinsumTerm contractTerms(const EinsumTerm &left, const EinsumTerm &right, IntsRef needed) {
  const EinsumTerm a = summedTo(left, joined(needed, right.labels));
  const EinsumTerm b = summedTo(right, joined(needed, left.labels));
  const auto shared = [&](bool kept) {
    return labelsWhere(a, [&](std::int64_t label) {
      return b.has(label) && llvm::is_contained(needed, label) == kept;
    });
  };
  const Subscripts batch = shared(true), summed = shared(false);
  const Subscripts rows = labelsWhere(a, [&](std::int64_t label) { return !b.has(label); });
  const Subscripts columns = labelsWhere(b, [&](std::int64_t label) { return !a.has(label); });

  Expr product;
  if (summed.empty()) {
    product = asMatrices(a, batch, rows, {}) * asMatrices(b, batch, {}, columns);
  } else {
    // The product transposes at no cost, so each term keeps its last axis last where it can.
    const bool flipA = !llvm::is_contained(summed, a.labels.back());
    const bool flipB = llvm::is_contained(summed, b.labels.back());
    product = matMul(asMatrices(a, batch, flipA ? summed : rows, flipA ? rows : summed),
                     asMatrices(b, batch, flipB ? columns : summed, flipB ? summed : columns),
                     flipA, flipB);
  }
  return {reshape(product, joined(sizesOf(a, batch), sizesOf(a, rows), sizesOf(b, columns))),
          joined(batch, rows, columns)};
}

} // namespace

Expr einsum(std::string_view spelling, llvm::ArrayRef<Expr> operands) {
  std::string equation(spelling);
  std::erase(equation, ' ');
  const auto [inputText, outputText] = llvm::StringRef(equation).split("->");
  llvm::SmallVector<llvm::StringRef> texts;
  inputText.split(texts, ',');
  if (texts.size() != operands.size())
    fail("the equation {} has {}, but the node has {}", quote(equation),
         plural(texts.size(), "operand"), operands.size());
  std::vector<EinsumTerm> terms;
  for (const llvm::StringRef text : texts)
    terms.push_back(parseTerm(text, operands[terms.size()]));
  LabelUses uses = labelUses(terms);
  const Subscripts output = llvm::StringRef(equation).contains("->")
                                ? explicitOutput(outputText, uses)
                                : implicitOutput(uses);

  EinsumTerm result;
  for (const EinsumTerm &given : terms) {
    for (const std::int64_t label : given.labels)
      --uses[label].count;
    Subscripts needed = output;
    for (const auto &[label, use] : uses)
      if (use.count > 0)
        needed.push_back(label);
    const EinsumTerm term = withDistinctLabels(withoutBroadcastAxes(given, uses));
    result = result.value ? contractTerms(result, term, needed) : term;
  }
  return arranged(summedTo(result, output), output);
}

} // namespace gradfuse::importing
