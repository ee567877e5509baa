// Chooses the layout of every kernel and weight, and converts each value for the users that
// disagree with its producer.
#include "Select/LayoutProblem.h"
#include "gradfuse/Target/Converter.h"
#include "gradfuse/Target/Passes.h"

#include "gradfuse/IR/Math.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target {
namespace {

class LayoutWriter {
public:
  LayoutWriter(const LayoutProblem &problem, const Assignment &assignment)
      : problem_(problem), assignment_(assignment), graph_(problem.graph), rewriter_(graph_),
        converter_(rewriter_.builder()), sites_(graph_) {
    for (std::uint32_t index = 0; index < problem.sites.size(); ++index) {
      const Site &site = problem.sites[index];
      if (site.node != nullptr && (!site.tileMove || choiceAt(index).onDeviceView))
        sites_[site.node->id] = index;
      if (site.tileMove && choiceAt(index).onDeviceView)
        for (const Node *reshape : {site.tileMove->before, site.tileMove->after})
          if (reshape != nullptr)
            sites_[reshape->id] = index;
    }
  }

  Graph run() && {
    for (std::uint32_t index = 0; index < graph_.parameters().size(); ++index) {
      const Expr parameter = rewriter_[graph_.parameters()[index].value];
      rewriter_.target().setType(parameter, parameter.type().with(choiceAt(index).layouts[0]));
    }
    for (const Node &node : graph_.nodes())
      write(node);
    Values outputs;
    for (const Pin pin : problem_.outputs) {
      const ValueId value = graph_.outputs[outputs.size()].value;
      if (const Node *producer = graph_.producer(value))
        rewriter_.at(*producer);
      outputs.push_back(converter_.toLayout(rewriter_[value], problem_.layoutAt(pin, assignment_)));
    }
    Graph result = rewriter_.finish();
    for (std::size_t index = 0; index < outputs.size(); ++index)
      result.outputs[index].value = outputs[index];
    removeDeadNodes(result);
    return result;
  }

private:
  const Choice &choiceAt(std::uint32_t site) const {
    return problem_.sites[site].choices[assignment_[site]];
  }

  void write(const Node &node) {
    rewriter_.at(node);
    const std::optional<std::uint32_t> index = sites_[node.id];
    if (node.op == Op::Constant) {
      rewriter_.keep(node);
    } else if (!index) {
      writeKernel(node, Layouts(node.operands.size() + node.resultCount));
    } else if (const Choice &choice = choiceAt(*index); !choice.onDeviceView) {
      writeKernel(node, choice.layouts);
    } else if (node.op == Op::Transpose && problem_.sites[*index].tileMove) {
      writeTileMove(*problem_.sites[*index].tileMove, choice.layouts[0]);
    } else if (node.op == Op::Transpose) {
      const Expr operand = converter_.toLayout(rewriter_[node.operands[0]], choice.layouts[0]);
      rewriter_.map(node.result(),
                    transposeInto(operand, node.attrs.get(attr::perm), choice.layouts[1]));
    } else if (node.op == Op::ReduceSum) {
      writeTotalSum(node, choice.layouts[0]);
    }
  }

  void writeKernel(const Node &node, const Layouts &layouts) {
    Values operands;
    for (const ValueId operand : node.operands)
      operands.push_back(converter_.toLayout(rewriter_[operand], layouts[operands.size()]));
    const Node &kept = rewriter_.keep(node, node, operands);
    for (std::size_t index = 0; index < node.resultCount; ++index)
      rewriter_.target().setType(
          kept.result(index),
          graph_.type(node.result(index)).with(layouts[operands.size() + index]));
  }

  void writeTileMove(const TileMove &move, const Layout &layout) {
    Expr value = converter_.toLayout(rewriter_[move.source], layout);
    if (move.perm.size() > 1)
      value = transpose(reformat(value, {value.dtype(), move.shape}), move.perm);
    rewriter_.map(move.result, reformat(value, graph_.type(move.result).with(layout)));
  }

  void writeTotalSum(const Node &node, const Layout &layout) {
    const Expr buffer = deviceView(converter_.toLayout(rewriter_[node.operands[0]], layout));
    const Expr sum = reduceSum(buffer, axisRange(0, buffer.rank()), false);
    rewriter_.map(node.result(), reshape(sum, graph_.type(node.result()).shape));
  }

  const LayoutProblem &problem_;
  const Assignment &assignment_;
  const Graph &graph_;
  Rewriter rewriter_;
  Converter converter_;
  /// Unset for the nodes of a tile move that was not chosen, which stay in the default format.
  NodeTable<std::optional<std::uint32_t>> sites_;
};

/// Whether any tensor must be in a format other than the default.
bool needsFormats(const Graph &graph, const OpTable &table) {
  for (ValueId value{0}; value.index < graph.valueCount(); ++value.index)
    if (!graph.type(value).layout.isRowMajor())
      return true;
  RowCache<bool> canBePlain(graph);
  return llvm::any_of(graph.nodes(), [&](const Node &node) {
    return needsRow(node) && table[node.op].listsFormats &&
           !canBePlain.get(node, [&] { return NodeRows(graph, node, table).canBePlain(); });
  });
}

} // namespace

void selectLayouts(Graph &graph, const TargetContext &context) {
  if (!needsFormats(graph, context.table()))
    return;
  const LayoutProblem problem(graph, context);
  Assignment assignment = chooseGreedily(problem);
  if (context.options.layout == LayoutSearch::Global)
    improveGlobally(problem, assignment);
  graph = LayoutWriter(problem, assignment).run();
}

} // namespace gradfuse::target
