// Chooses the types that each kernel computes in. A node takes a row with its own types, else one
// that raises them, else one that reduces them, else the AI CPU. Under mixed precision, products
// and convolutions prefer a row that reads float16.
#include "gradfuse/Target/Precision.h"

#include "Ascend.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Target/NodeRows.h"

#include <llvm/ADT/STLExtras.h>

#include <tuple>

namespace gradfuse::target::ascend {
namespace {

/// Whether the op gives those results for those operands.
bool obeysTypeRule(const NodeRows &kernel, const DTypes &dtypes) {
  Types operands;
  for (std::size_t slot = 0; slot < kernel.operandCount(); ++slot)
    operands.push_back(kernel.types[slot].with(dtypes[slot]));
  try {
    const Types results = inferTypes(withResultDType(kernel.node, dtypes), operands);
    return std::equal(results.begin(), results.end(), dtypes.begin() + operands.size(),
                      [](const Type &type, DType dtype) { return type.dtype == dtype; });
  } catch (const Error &) {
    return false;
  }
}

class PrecisionChooser {
public:
  PrecisionChooser(const Graph &graph, const TargetContext &context)
      : graph_(graph), context_(context), reducible_(findReducibleValues(graph)), choices_(graph) {}

  /// Nothing if the node stays as it is, and no dtypes if it goes to the AI CPU.
  std::optional<DTypes> choose(const Node &node) {
    const auto isReducible = [&](ValueId value) { return reducible_[value]; };
    if (llvm::all_of(node.operands, isReducible) && llvm::all_of(node.results(), isReducible))
      return choices_.get(node, [&] { return chooseAnew(node); });
    return chooseAnew(node);
  }

private:
  std::optional<DTypes> chooseAnew(const Node &node) const {
    if (!needsRow(node) || isPinned(graph_, node))
      return std::nullopt;
    const NodeRows kernel(graph_, node, context_.table());
    if (!wantsHalf(node) && !kernel.usableRows().empty())
      return std::nullopt;
    return node.op == Op::Cast ? DTypes() : nearestRow(kernel);
  }

  /// How far a row is from what the node asks for. The least wins.
  struct Distance {
    bool missesHalf = false, reduces = false;
    int changedSlots = 0;
    bool operator<(const Distance &other) const {
      return std::tie(missesHalf, reduces, changedSlots) <
             std::tie(other.missesHalf, other.reduces, other.changedSlots);
    }
  };

  ValueId valueAt(const Node &node, std::size_t slot) const {
    const std::size_t operands = node.operands.size();
    return slot < operands ? node.operands[slot] : node.result(slot - operands);
  }

  bool wantsHalf(const Node &node) const {
    return context_.options.precision == Precision::Mixed &&
           canReadHalves(graph_, node, reducible_);
  }

  std::optional<Distance> distanceTo(const Node &node, const DTypes &dtypes) const {
    Distance distance{wantsHalf(node) && dtypes[0] != DType::Float16};
    for (std::size_t slot = 0; slot < dtypes.size(); ++slot) {
      const ValueId value = valueAt(node, slot);
      const DType from = graph_.type(value).dtype, to = dtypes[slot];
      const bool raises = isHalf(from) && to == DType::Float32;
      const bool reduces = (from == DType::Float32 && to == DType::Float16) ||
                           (from == DType::Int64 && to == DType::Int32);
      if (from != to && !raises && !(reduces && reducible_[value]))
        return std::nullopt;
      distance.reduces |= reduces;
      distance.changedSlots += from != to ? 1 : 0;
    }
    return distance;
  }

  DTypes nearestRow(const NodeRows &kernel) const {
    DTypes best;
    std::optional<Distance> least;
    for (const Row &row : kernel.entry.rows) {
      DTypes dtypes;
      for (std::size_t slot = 0; slot < kernel.types.size(); ++slot)
        dtypes.push_back(kernel.cell(row, slot).dtype.value_or(kernel.types[slot].dtype));
      const std::optional<Distance> distance = distanceTo(kernel.node, dtypes);
      if (distance && (!least || *distance < *least) && kernel.layoutsOf(row) &&
          obeysTypeRule(kernel, dtypes)) {
        best = dtypes;
        least = distance;
      }
    }
    return best;
  }

  const Graph &graph_;
  const TargetContext &context_;
  ValueTable<bool> reducible_;
  /// For nodes whose values are all reducible.
  RowCache<std::optional<DTypes>> choices_;
};

} // namespace

void selectPrecision(Graph &graph, const TargetContext &context) {
  PrecisionChooser chooser(graph, context);
  std::optional<DTypes> dtypes;
  std::optional<Converter> converter;
  rewriteWhere(
      graph, [&](const Node &node) { return (dtypes = chooser.choose(node)).has_value(); },
      [&](Rewriter &rewriter, const Node &node) {
        if (dtypes->empty())
          return rewriter.builder().createAll(movedToAiCpu(node, context),
                                              idsOf(rewriter[node.operands]));
        if (!converter)
          converter.emplace(rewriter.builder());
        return rebuildInDTypes(graph, node, *dtypes, rewriter, *converter, context);
      });
  // A Cast that was just inserted may itself lack a row.
  RowCache<bool> lacking(graph);
  moveToAiCpuWithoutRow(graph, context, [&](const Node &node) {
    return node.op == Op::Cast && lacking.get(node, [&] {
      return NodeRows(graph, node, context.table()).usableRows().empty();
    });
  });
}

} // namespace gradfuse::target::ascend
