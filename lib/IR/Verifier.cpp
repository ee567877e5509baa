#include "gradfuse/IR/Verifier.h"

#include "Ops/Families.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/NodeKinds.h"
#include "gradfuse/Support/Text.h"

namespace gradfuse {

static void verifyBody(const Graph &graph);

static void verifyStorable(const Type &type) {
  requireWithinLimits(type);
  deviceBytes(type);
}

static bool fillSameBuffer(const Type &a, const Type &b) {
  return a.dtype == b.dtype && deviceBytes(a) == deviceBytes(b);
}

void verifyResultTypes(const Graph &graph, const Node &node, llvm::ArrayRef<Type> expected) {
  if (expected.empty() || expected.size() != node.resultCount)
    fail("it has {} results", node.resultCount);
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const Type &found = graph.type(node.result(index));
    verifyStorable(found);
    const bool fits = node.op == Op::Fused ? fillSameBuffer(found, expected[index])
                                           : found.dtype == expected[index].dtype &&
                                                 found.shape == expected[index].shape;
    if (!fits)
      fail("result {} has the type {}, but its operands give {}", index, toString(found),
           toString(expected[index]));
  }
}

static void verifyNode(const Graph &graph, const Node &node) {
  for (const Attr &attr : node.attrs)
    if (findAttr(node.op, attr.key->name) != attr.key)
      fail("it takes no attribute '{}'", attr.key->name);
  if (!node.regions.empty() && opInfo(node.op).kind != OpKind::Control)
    fail("it takes no region");
  for (const Region &region : node.regions)
    verifyBody(*region);
  verifyResultTypes(graph, node, inferTypes(node, graph.types(node.operands)));
  if (isView(node) && (node.operands.empty() || node.resultCount != 1 ||
                       !fillSameBuffer(graph.type(node.result()), graph.type(node.operands[0]))))
    fail("a view must have the element type and device size of its operand");
}

static void verifyAliases(const Graph &graph) {
  if (graph.aliases.empty())
    return;
  ValueTable<bool> aliased(graph);
  for (const Alias &alias : graph.aliases) {
    const Node *producer = graph.producer(alias.value);
    const Node *earlier = graph.producer(alias.origin);
    if (!producer || (earlier && earlier->id >= producer->id))
      fail("an alias must be a result that is computed after its origin");
    if (std::exchange(aliased[alias.value], true))
      fail("a result of {} is aliased twice", describe(*producer));
    if (graph.typeId(alias.value) != graph.typeId(alias.origin) &&
        !fillSameBuffer(graph.type(alias.value), graph.type(alias.origin)))
      fail("{}: the result {} cannot be an alias of {}", describe(*producer),
           toString(graph.type(alias.value)), toString(graph.type(alias.origin)));
  }
}

static void verifyNodes(const Graph &graph) {
  KindCache<bool> verified(graph);
  for (const Node &node : graph.nodes())
    verified.get(node, [&] {
      withContext([&] { return describe(node); }, [&] { verifyNode(graph, node); });
      return true;
    });
}

static void verifyParameters(const Graph &graph) {
  for (const Parameter &parameter : graph.parameters()) {
    const Type &type = graph.type(parameter.value);
    withContext([&] { return "parameter " + quote(graph.name(parameter.value).str()); },
                [&] {
                  verifyStorable(type);
                  if (parameter.initial && parameter.initial->type() != type.plain())
                    fail("its type is {}, but its value's is {}", toString(type),
                         toString(parameter.initial->type()));
                });
  }
}

/// What code can change without the graph's knowing.
static void verifyOutputsAndAliases(const Graph &graph) {
  for (const Output &output : graph.outputs)
    ensure(output.value.index < graph.valueCount(), "an output is a value of its graph");
  verifyAliases(graph);
}

static void verifyBody(const Graph &graph) {
  verifyParameters(graph);
  verifyNodes(graph);
  verifyOutputsAndAliases(graph);
}

template <class Item, class NameOf>
static void verifyUnique(const std::vector<Item> &items, std::string_view what, NameOf nameOf) {
  HashIndex seen(items.size());
  for (std::uint32_t index = 0; index < items.size(); ++index) {
    const Name &name = nameOf(items[index]);
    const auto hasName = [&](std::uint32_t other) { return nameOf(items[other]) == name; };
    if (!name.empty() && seen.findOrAdd(name.hash(), index, hasName) != index)
      fail("two {} are named {}", what, quote(name.str()));
  }
}

void verify(const Graph &graph) {
  verifyBody(graph);
  if (graph.header.stage > Stage::Import && holdsOp(graph, Op::CustomGradient))
    fail("CustomGradient cannot outlive the bprop stage");
  verifyUnique(graph.parameters(), "parameters",
               [&](const Parameter &each) -> const Name & { return graph.name(each.value); });
  verifyUnique(graph.outputs, "outputs",
               [](const Output &each) -> const Name & { return each.name; });
}

void verifyChanges(Graph &graph) {
  if (graph.takeChanged())
    verify(graph);
  else
    verifyOutputsAndAliases(graph);
}

} // namespace gradfuse
