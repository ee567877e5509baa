#include "Onnx/NodeView.h"

#include "Onnx/Scope.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringExtras.h>

namespace gradfuse::onnx {
namespace {

template <class T> const T &valueOf(const Attribute &attribute, const char *kind) {
  const T *value = std::get_if<T>(&attribute.value);
  if (!value)
    fail("attribute {} must be {}", quote(attribute.name), kind);
  return *value;
}

} // namespace

Binding Binding::ofSequence(Exprs elements) {
  Binding binding;
  binding.sequence = std::make_shared<const Exprs>(std::move(elements));
  return binding;
}

Binding Binding::ofQuantized(Expr integers, Expr levels) {
  Binding binding(integers);
  binding.levels = levels;
  return binding;
}

NodeView NodeView::onLevels(std::uint64_t inputs) const {
  NodeView view = *this;
  view.inputsAsLevels_ = inputs;
  return view;
}

std::string_view NodeView::opType() const { return node_.opType; }
std::int64_t NodeView::opset() const { return scope_.opset(); }
Builder &NodeView::builder() const { return scope_.builder(); }
std::size_t NodeView::inputCount() const { return node_.inputs.size(); }
std::size_t NodeView::outputCount() const { return node_.outputs.size(); }

bool NodeView::wants(std::size_t output) const {
  return output < outputCount() && !node_.outputs[output].empty();
}

bool NodeView::givesOutputOfModel() const {
  return wants(0) && llvm::is_contained(scope_.context().model.graph.outputs, node_.outputs[0]);
}

void NodeView::refuseInput(std::size_t index, std::string_view name) const {
  if (has(index))
    fail("input {}, {}, is not supported; export the model without it", index,
         name.empty() ? quote(node_.inputs[index]) : std::string(name));
}

void NodeView::refuseFlag(std::string_view name) const {
  if (flag(name))
    fail("attribute {} is not supported; export the model without it", quote(name));
}

void NodeView::refuseAttributesBut(std::string_view names) const {
  llvm::SmallVector<llvm::StringRef> known;
  llvm::SplitString(names, known);
  for (const Attribute &attribute : node_.attributes)
    if (!llvm::is_contained(known, llvm::StringRef(attribute.name)) && find(attribute.name))
      fail("attribute {} is not supported; export the model without it", quote(attribute.name));
}

Binding NodeView::binding(std::size_t index) const {
  if (index >= inputCount() || node_.inputs[index].empty())
    return {};
  const Binding &found = scope_.lookUp(node_.inputs[index]);
  const bool asLevels = (inputsAsLevels_ >> std::min<std::size_t>(index, 63) & 1) != 0;
  return asLevels && found.tensor ? found.asLevels() : found;
}

bool NodeView::has(std::size_t input) const {
  const Binding found = binding(input);
  return found.tensor || found.sequence;
}

Expr NodeView::input(std::size_t index) const {
  const Binding found = binding(index);
  if (!found.tensor)
    fail("input {} {}", index, found.sequence ? "must be a tensor, not a sequence" : "is missing");
  const bool isDetached =
      llvm::is_contained(facts().detachedInputs, index) && isFloat(found.tensor.dtype());
  return isDetached ? unary(Op::StopGradient, found.tensor) : found.tensor;
}

const NodeFacts &NodeView::facts() const {
  static const NodeFacts none;
  return node_.facts ? *node_.facts : none;
}

Expr NodeView::input(std::size_t index, std::int64_t rank) const {
  const Expr value = input(index);
  if (value.rank() != rank)
    fail("input {} must have rank {}, but is {}", index, rank, toString(value.type()));
  return value;
}

Expr NodeView::inputOfRankAtLeast(std::size_t index, std::int64_t rank) const {
  const Expr value = input(index);
  if (value.rank() < rank)
    fail("input {} must have rank {} or more, but is {}", index, rank, toString(value.type()));
  return value;
}

Exprs NodeView::inputs() const {
  Exprs values{input(0)};
  for (std::size_t index = 1; index < inputCount(); ++index)
    values.push_back(input(index));
  return values;
}

Literal NodeView::constant(std::size_t index) const {
  const Expr value = input(index);
  listSize(value.type().elements());
  if (std::optional<Literal> known = scope_.folder().evaluate(value, Source::SmallWeights))
    return *known;
  if (scope_.folder().followsFrom(value, Source::SmallWeights))
    fail("{} must be known at compile time, but computing it passes the limit on constant folding; "
         "export the model with a constant there",
         quote(node_.inputs[index]));
  const std::string culprit = scope_.folder().culprit(value);
  fail("{} must be known at compile time, as shapes must, but it depends on the data{}; export the "
       "model with a constant there",
       quote(node_.inputs[index]), culprit.empty() ? "" : " of " + quote(culprit));
}

Ints NodeView::constantIntegers(std::size_t index) const { return constant(index).integers(); }

std::vector<double> NodeView::constantReals(std::size_t index) const {
  const Literal literal = constant(index);
  std::vector<double> values(literal.type().elements());
  for (std::int64_t at = 0; at < std::ssize(values); ++at)
    values[at] = literal.doubleAt(at);
  return values;
}

Literal NodeView::singleConstant(std::size_t index) const {
  if (input(index).type().elements() != 1)
    fail("input {} must have one element, but is {}", index, toString(input(index).type()));
  return constant(index);
}

std::int64_t NodeView::constantInteger(std::size_t index) const {
  return singleConstant(index).integerAt(0);
}

double NodeView::constantReal(std::size_t index) const { return singleConstant(index).doubleAt(0); }

Ints NodeView::listFrom(std::string_view attribute, std::size_t index) const {
  return has(index) ? constantIntegers(index) : integers(attribute);
}

const Attribute *NodeView::find(std::string_view name) const {
  return scope_.findAttribute(node_.attributes, name);
}

const Attribute &NodeView::require(std::string_view name) const {
  const Attribute *attribute = find(name);
  if (!attribute)
    fail("attribute {} is missing", quote(name));
  return *attribute;
}

std::int64_t NodeView::integer(std::string_view name) const {
  return valueOf<std::int64_t>(require(name), "an integer");
}

std::int64_t NodeView::integer(std::string_view name, std::int64_t otherwise) const {
  return hasAttribute(name) ? integer(name) : otherwise;
}

bool NodeView::flag(std::string_view name, bool otherwise) const {
  return hasAttribute(name) ? integer(name) != 0 : otherwise;
}

double NodeView::real(std::string_view name, double otherwise) const {
  return hasAttribute(name) ? valueOf<double>(require(name), "a float") : otherwise;
}

std::string_view NodeView::text(std::string_view name) const {
  return valueOf<std::string_view>(require(name), "a string");
}

std::string_view NodeView::text(std::string_view name, std::string_view otherwise) const {
  return hasAttribute(name) ? text(name) : otherwise;
}

std::string_view NodeView::choice(std::string_view name,
                                  llvm::ArrayRef<std::string_view> choices) const {
  const std::string_view chosen = text(name, choices.front());
  if (!llvm::is_contained(choices, chosen))
    fail("attribute {} is {}; use one of {}", quote(name), quote(chosen),
         quoteList(std::vector<std::string>(choices.begin(), choices.end()), choices.size()));
  return chosen;
}

Ints NodeView::integers(std::string_view name, IntsRef otherwise) const {
  const Ints given =
      hasAttribute(name) ? valueOf<Ints>(require(name), "a list of integers") : Ints();
  return given.empty() ? Ints(otherwise.begin(), otherwise.end()) : given;
}

std::vector<double> NodeView::reals(std::string_view name) const {
  if (!hasAttribute(name))
    return {};
  return valueOf<std::vector<double>>(require(name), "a list of floats");
}

std::vector<std::string_view> NodeView::texts(std::string_view name) const {
  if (!hasAttribute(name))
    return {};
  return valueOf<std::vector<std::string_view>>(require(name), "a list of strings");
}

DType NodeView::dtype(std::string_view name) const { return dtypeOf(integer(name)); }

DType NodeView::dtype(std::string_view name, DType otherwise) const {
  return integer(name, 0) == 0 ? otherwise : dtype(name);
}

std::int64_t NodeView::axis(std::int64_t rank, std::int64_t otherwise) const {
  return normalizeAxis(integer("axis", otherwise), rank);
}

Literal NodeView::tensor(std::string_view name) const {
  return scope_.context().tensors.read(valueOf<StoredTensor>(require(name), "a tensor"));
}

const ModelGraph &NodeView::graph(std::string_view name) const {
  return *valueOf<std::shared_ptr<ModelGraph>>(require(name), "a graph");
}

} // namespace gradfuse::onnx
