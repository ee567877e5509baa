// Finds each site's choices. Most ops work in many layouts, so these are not listed: kernels that
// cannot work in the default format offer their layouts to their neighbours, who pass them on.
#include "Select/LayoutProblem.h"

#include "Ref/Origins.h"
#include "gradfuse/Target/FormatRules.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

namespace gradfuse::target {
namespace {

Format labelOf(const Layouts &layouts) {
  const auto *found = llvm::find_if(layouts, [](const Layout &l) { return !l.isDefault(); });
  return found == layouts.end() ? Format::Default : found->format;
}

/// The order of the elements does not matter to it, so it can run on any buffer with zero padding.
bool isTotalSum(const Graph &graph, const Node &node) {
  return node.op == Op::ReduceSum && graph.type(node.result()).elements() == 1;
}

/// The layouts that a kind of kernel can work in, as far as they have been asked for.
class RowChoices {
public:
  explicit RowChoices(const NodeRows &kernel) : kernel_(kernel), rows_(kernel.usableRows()) {
    if (kernel.entry.listsFormats && !kernel.canBePlain())
      for (const Row *row : rows_)
        forced_.push_back(*kernel.layoutsOf(*row));
  }

  /// None for a kernel that can work in the default format.
  llvm::ArrayRef<Layouts> forced() const { return forced_; }

  /// Those that have the hint's layout in its slot.
  llvm::ArrayRef<Layouts> matching(const Hint &hint) {
    for (const auto &[known, choices] : byHint_)
      if (known.slot == hint.slot && known.layout == hint.layout)
        return choices;
    std::vector<Layouts> choices;
    for (const Row *row : rows_)
      if (kernel_.cell(*row, hint.slot).format.value_or(hint.layout.format) == hint.layout.format)
        if (std::optional<Layouts> layouts = kernel_.layoutsOf(*row, hint);
            layouts && (*layouts)[hint.slot] == hint.layout)
          choices.push_back(std::move(*layouts));
    return byHint_.emplace_back(hint, std::move(choices)).second;
  }

private:
  NodeRows kernel_;
  RowRefs rows_;
  std::vector<Layouts> forced_;
  std::vector<std::pair<Hint, std::vector<Layouts>>> byHint_;
};

class ProblemBuilder {
public:
  ProblemBuilder(LayoutProblem &problem, const OpTable &table)
      : problem_(problem), graph_(problem.graph), table_(table), rowChoices_(graph_),
        offered_(graph_) {
    problem.sites.reserve(graph_.parameters().size() + graph_.nodes().size() +
                          graph_.outputs.size());
  }

  void addParameters(WeightLayout weightLayout, const std::map<std::string, Layout> &settled) {
    for (const Parameter &parameter : graph_.parameters()) {
      const Layout &given = graph_.type(parameter.value).layout;
      const auto found = settled.find(graph_.name(parameter.value).str());
      parameterLayouts_.push_back(found == settled.end() ? given : found->second);
      addSite({nullptr, {parameter.value}}, parameter.role != Role::Input && given == Layout{} &&
                                                weightLayout == WeightLayout::Device &&
                                                found == settled.end());
    }
  }

  void addNodes(bool movesTiles) {
    const Uses uses(graph_);
    NodeTable<bool> inMove(graph_);
    NodeTable<std::shared_ptr<const TileMove>> moves(graph_);
    for (const Node &node : graph_.nodes())
      if (movesTiles && node.op == Op::Transpose && needsRow(node) && !isPinned(graph_, node))
        if (const std::optional<TileMove> move = findTileMove(graph_, uses, node, inMove)) {
          moves[node.id] = std::make_shared<const TileMove>(*move);
          for (const Node *reshape : {move->before, move->after})
            if (reshape != nullptr)
              inMove[reshape->id] = true;
        }
    for (const Node &node : graph_.nodes()) {
      if (const auto &move = moves[node.id]) {
        addSite({&node, {move->source, move->result}, {}, move}, true);
      } else if (node.op != Op::Constant && !inMove[node.id]) {
        Site site{&node, node.operands};
        site.values.append(node.results());
        addSite(std::move(site), !isPinned(graph_, node) && !node.attrs.get(attr::aiCpu));
      }
    }
  }

  void addWriteBacks() {
    const Origins origins(graph_, table_);
    for (const Node &node : graph_.nodes())
      for (const Ref ref : origins.refsOf(node))
        if (const ValueId origin = origins[node.operands[ref.operand]];
            graph_.parameterOf(origin) != nullptr)
          shareLayout(origin, node.result(ref.result));
  }

  void addOutputs() {
    llvm::StringMap<ValueId> weights;
    for (const Parameter &parameter : graph_.parameters())
      if (parameter.role == Role::Weight)
        weights[graph_.name(parameter.value).str() + ".grad"] = parameter.value;
    for (const Output &output : graph_.outputs) {
      const ValueId weight = weights.lookup(output.name.str());
      problem_.outputs.push_back(weight ? shareLayout(weight, output.value)
                                        : addBoundary(output.value));
    }
  }

  void findChoices() {
    for (std::uint32_t index = 0; index < problem_.sites.size(); ++index)
      addFirstChoices(index);
    while (!offers_.empty()) {
      const auto [value, layout] = offers_.pop_back_val();
      for (const Pin pin : problem_.pins[value])
        if (free_[pin.site])
          accept(pin, layout);
    }
  }

private:
  void addPin(ValueId value, Pin pin) {
    if (graph_.constantOf(value) == nullptr)
      problem_.pins[value].push_back(pin);
  }

  void addSite(Site site, bool isFree) {
    const auto index = static_cast<std::uint32_t>(problem_.sites.size());
    for (std::uint32_t slot = 0; slot < site.values.size(); ++slot)
      addPin(site.values[slot], {index, slot});
    problem_.sites.push_back(std::move(site));
    free_.push_back(isFree);
    rows_.emplace_back();
  }

  /// The value is needed in the layout that it came with.
  Pin addBoundary(ValueId value) {
    addSite({nullptr, {value}}, false);
    return {static_cast<std::uint32_t>(problem_.sites.size() - 1), 0};
  }

  Pin shareLayout(ValueId parameter, ValueId value) {
    if (graph_.type(parameter).shape != graph_.type(value).shape)
      return addBoundary(value);
    const std::uint32_t index = problem_.pins[parameter].front().site;
    Values &values = problem_.sites[index].values;
    const Pin pin{index, static_cast<std::uint32_t>(values.size())};
    values.push_back(value);
    addPin(value, pin);
    return pin;
  }

  void addChoice(std::uint32_t index, Layouts layouts, bool onDeviceView = false) {
    Site &site = problem_.sites[index];
    if (llvm::any_of(site.choices, [&](const Choice &other) { return other.layouts == layouts; }))
      return;
    for (std::size_t slot = 0; slot < layouts.size(); ++slot) {
      auto &offered = offered_[site.values[slot]];
      if (!layouts[slot].isRowMajor() && !llvm::is_contained(offered, layouts[slot])) {
        offered.push_back(layouts[slot]);
        offers_.emplace_back(site.values[slot], layouts[slot]);
      }
    }
    const Format label = labelOf(layouts);
    site.choices.push_back({std::move(layouts), label, onDeviceView});
  }

  void addFirstChoices(std::uint32_t index) {
    const Site &site = problem_.sites[index];
    Layouts given(site.values.size());
    if (index < parameterLayouts_.size()) {
      given.assign(given.size(), parameterLayouts_[index]);
    } else if (site.node == nullptr) {
      given.assign(given.size(), graph_.type(site.values[0]).layout);
    } else if (isPinned(graph_, *site.node)) {
      for (std::size_t slot = 0; slot < given.size(); ++slot)
        given[slot] = graph_.type(site.values[slot]).layout;
    } else if (needsRow(*site.node) && !site.tileMove) {
      addRowChoices(index);
    }
    if (site.choices.empty())
      addChoice(index, std::move(given));
  }

  void addRowChoices(std::uint32_t index) {
    const Node &node = *problem_.sites[index].node;
    rows_[index] =
        &rowChoices_.get(node, [&] { return RowChoices(NodeRows(graph_, node, table_)); });
    for (const Layouts &layouts : rows_[index]->forced())
      addChoice(index, layouts);
  }

  /// Adds the choices that have `layout` at the pin.
  void accept(Pin pin, const Layout &layout) {
    const Site &site = problem_.sites[pin.site];
    if (llvm::any_of(site.choices, [&](const Choice &c) { return c.layouts[pin.slot] == layout; }))
      return;
    if (site.node == nullptr) {
      addChoice(pin.site, Layouts(site.values.size(), layout));
    } else if (site.tileMove && layout.format == Format::FractalNZ) {
      addChoice(pin.site, {layout, layout}, true);
    } else if (site.node->op == Op::Transpose && layout.format == Format::NHWC && !site.tileMove) {
      Layouts layouts(2);
      layouts[pin.slot] = layout;
      addChoice(pin.site, std::move(layouts), true);
    } else if (isView(*site.node)) {
      acceptInView(pin, layout);
    } else if (isCollective(site.node->op)) {
      acceptInCollective(pin, layout);
    } else if (!site.tileMove) {
      acceptInRows(pin, layout);
    }
  }

  void acceptInView(Pin pin, const Layout &layout) {
    const Site &site = problem_.sites[pin.site];
    if (opInfo(site.node->op).kind != OpKind::View)
      return;
    Layouts layouts(2, layout);
    const std::uint32_t other = 1 - pin.slot;
    if (const std::optional<Layout> across =
            layoutAfterReshape(graph_.type(site.values[pin.slot]).with(layout),
                               graph_.type(site.values[other]).shape)) {
      layouts[other] = *across;
      addChoice(pin.site, std::move(layouts));
    }
  }

  /// Until buckets are filled, the collectives of --data-parallel have one tensor each.
  void acceptInCollective(Pin pin, const Layout &layout) {
    const Site &site = problem_.sites[pin.site];
    if (site.node->resultCount != 1)
      return;
    Layouts layouts(site.values.size());
    layouts.front() = layouts.back() = layout;
    if (layouts[pin.slot] == layout)
      addChoice(pin.site, std::move(layouts));
  }

  void acceptInRows(Pin pin, const Layout &layout) {
    const Node &node = *problem_.sites[pin.site].node;
    if (problem_.sites[pin.site].values.size() > wideNode &&
        !considered_.insert({pin.site, static_cast<int>(layout.format)}).second)
      return;
    if (RowChoices *rows = rows_[pin.site])
      for (const Layouts &layouts : rows->matching({pin.slot, layout}))
        addChoice(pin.site, layouts);
    if (pin.slot == 0 && isTotalSum(graph_, node))
      addChoice(pin.site, {layout, {}}, true);
  }

  /// A node with more values considers each format once, which keeps the search linear.
  static constexpr std::size_t wideNode = 16;

  LayoutProblem &problem_;
  const Graph &graph_;
  const OpTable &table_;
  RowCache<RowChoices> rowChoices_;
  /// The first choice of each parameter.
  std::vector<Layout> parameterLayouts_;
  /// For each site: whether it takes offers, and its rows if it needs some.
  std::vector<bool> free_;
  std::vector<RowChoices *> rows_;
  ValueTable<llvm::SmallVector<Layout, 1>> offered_;
  llvm::SmallVector<std::pair<ValueId, Layout>, 0> offers_;
  llvm::DenseSet<std::pair<std::uint32_t, int>> considered_;
};

} // namespace

LayoutProblem::LayoutProblem(const Graph &graph, const TargetContext &context)
    : graph(graph), pins(graph) {
  ProblemBuilder builder(*this, context.table());
  const bool blocks = context.backend.hasBlockedFormats;
  builder.addParameters(blocks ? context.options.weightLayout : WeightLayout::Plain,
                        context.options.settledLayouts);
  builder.addNodes(/*movesTiles=*/blocks);
  builder.addWriteBacks();
  builder.addOutputs();
  builder.findChoices();
}

} // namespace gradfuse::target
