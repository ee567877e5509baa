#include "Common/BoundValues.h"

#include "gradfuse/IR/Builder.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Tensor/Npy.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <cmath>

namespace gradfuse {
namespace importing {
namespace {

/// Reads a number, or lists of them in Python's spelling.
class ListReader {
public:
  explicit ListReader(llvm::StringRef text) : rest_(text) {}

  Literal read() {
    const Shape shape = item(0);
    if (!rest_.trim().empty())
      refuse();
    return integers_.size() == reals_.size() ? Literal::ofIntegers(DType::Int64, shape, integers_)
                                             : Literal::ofDoubles(DType::Float64, shape, reals_);
  }

private:
  [[noreturn]] static void refuse() {
    fail("expected a number, true, false, a list such as 1,2 or [[1,2],[3,4]], or a .npy file");
  }

  bool accept(llvm::StringRef token) {
    rest_ = rest_.ltrim();
    return rest_.consume_front(token);
  }

  Shape item(std::size_t depth) {
    if (!accept("[")) {
      number();
      return {};
    }
    if (depth == maxRank)
      refuse();
    Shape shape{0};
    for (bool goesOn = true; !accept("]"); goesOn = accept(",")) {
      const Shape inner = goesOn ? item(depth + 1) : Shape();
      if (shape[0]++ == 0)
        shape.append(inner);
      if (!goesOn || !IntsRef(shape).drop_front().equals(inner))
        refuse();
    }
    return shape;
  }

  void number() {
    const llvm::StringRef whole = rest_.take_front(rest_.find_first_of(",]"));
    rest_ = rest_.drop_front(whole.size());
    llvm::StringRef word = whole.trim();
    if (word.equals_insensitive("true") || word.equals_insensitive("false"))
      word = word.equals_insensitive("true") ? "1" : "0";
    if (std::int64_t integer = 0; !word.getAsInteger(10, integer))
      integers_.push_back(integer);
    if (word.empty() || !llvm::to_float(word, reals_.emplace_back()))
      refuse();
  }

  llvm::StringRef rest_;
  std::vector<double> reals_;
  /// Those of the numbers that are written as integers, which a double may not hold.
  Ints integers_;
};

void storeExactly(const Literal &value, std::int64_t index, DType dtype, char *element) {
  const bool isReal = isFloat(value.type().dtype);
  const double number = value.doubleAt(index);
  if (isReal || isFloat(dtype))
    storeDouble(dtype, element, number);
  else
    storeInteger(dtype, element, value.integerAt(index));
  const double stored = loadDouble(dtype, element);
  // Beyond 2^53, the double may already be a rounded integer.
  if (isFloat(dtype) ? std::isfinite(number) && !std::isfinite(stored)
                     : stored != number || (isReal && std::abs(number) > 0x1p53))
    fail("--bind gives it {}, which {} cannot hold",
         isReal ? fmt::format("{}", number) : std::to_string(value.integerAt(index)),
         dtypeName(dtype));
}

/// The constant that `node` compares with the input, if it does.
std::optional<double> comparedWith(const Graph &graph, const Node &node, ValueId input) {
  if (node.op != Op::Equal && node.op != Op::NotEqual)
    return std::nullopt;
  for (const std::size_t side : {0, 1}) {
    ValueId source = node.operands[side];
    for (const Node *step;
         (step = graph.producer(source)) && (step->op == Op::Cast || isView(*step));)
      source = step->operands[0];
    const Literal *constant = graph.constantOf(node.operands[1 - side]);
    if (source == input && constant && constant->type().elements() == 1)
      return constant->doubleAt(0);
  }
  return std::nullopt;
}

} // namespace

Literal fitBoundValue(const Literal &value, const Type &type) {
  const Type &given = value.type();
  const bool isFlatList = given.rank() == 1 && given.elements() == type.elements();
  if (given.rank() > 0 && given.shape != type.shape && !isFlatList)
    fail("--bind gives it the shape {}, but it has {}; give that shape, or one number for all",
         toString(given.shape), toString(type.shape));
  if (type.elements() == 0)
    return Literal::splat(type.dtype, type.shape, 0);
  if (given.dtype == type.dtype)
    return {type.dtype, type.shape, value.bytes()};
  const std::size_t width = byteWidth(type.dtype);
  std::string bytes(given.elements() * width, '\0');
  for (std::int64_t index = 0; index < given.elements(); ++index)
    storeExactly(value, index, type.dtype, &bytes[index * width]);
  return {type.dtype, type.shape, Bytes(std::move(bytes))};
}

void bindParameters(Graph &graph, const BoundValues &values) {
  const auto valueOf = [&](const Parameter &parameter) {
    const auto found = values.find(graph.name(parameter.value).str());
    return found == values.end() || parameter.role != Role::Input ? nullptr : &found->second.value;
  };
  if (llvm::none_of(graph.parameters(), valueOf))
    return;
  Graph bound;
  bound.header = graph.header;
  Builder build(bound);
  ValueTable<ValueId> copies(graph);
  for (const Parameter &parameter : graph.parameters()) {
    const Name &name = graph.name(parameter.value);
    const Type &type = graph.type(parameter.value);
    const Literal *value = valueOf(parameter);
    copies[parameter.value] =
        value ? build.constant(withContext([&] { return "input " + quote(name.str()); },
                                           [&] { return fitBoundValue(*value, type); }))
              : build.parameter(name, type, parameter);
  }
  for (const Node &node : graph.nodes()) {
    Values operands;
    for (const ValueId operand : node.operands)
      operands.push_back(copies[operand]);
    for (const Ref ref : node.refs())
      if (bound.constantOf(operands[ref.operand]))
        fail("--bind cannot apply: {} writes to the input {}", describe(node),
             quote(graph.name(node.operands[ref.operand]).str()));
    build.location = node.location;
    const Exprs results = build.createTyped(node, operands, graph.types(node.results()));
    for (const auto [from, to] : llvm::zip(node.results(), results)) {
      bound.setName(to, graph.name(from));
      copies[from] = to;
    }
  }
  for (const Output &output : graph.outputs)
    bound.outputs.push_back({copies[output.value], output.name});
  graph = std::move(bound);
}

bool isSettingSized(const Type &type) {
  return type.rank() <= 2 && type.elements() > 0 &&
         type.elements() <= static_cast<std::int64_t>(maxRank);
}

std::string bindFlag(std::string_view name, const Type &type, std::optional<double> example) {
  const std::string number = type.dtype == DType::Bool ? example.value_or(0) != 0 ? "true" : "false"
                                                       : fmt::format("{}", example.value_or(1));
  return shellWord(
      fmt::format("--bind={}={}", name, llvm::join(std::vector(type.elements(), number), ",")));
}

std::string adviseBinding(llvm::ArrayRef<std::string> flags) {
  return flags.empty()
             ? ""
             : fmt::format("; or make the deciding {} constant, as with {}",
                           flags.size() == 1 ? "input" : "inputs", llvm::join(flags, " "));
}

std::string adviseBinding(const Graph &graph, ValueId value) {
  ValueTable<bool> isNeeded(graph);
  isNeeded[value] = true;
  std::vector<const Node *> nodes;
  for (const Node &node : llvm::reverse(graph.nodes())) {
    if (llvm::none_of(node.results(), [&](ValueId result) { return isNeeded[result]; }))
      continue;
    if (isRandom(node.op))
      return {};
    nodes.push_back(&node);
    for (const ValueId operand : node.operands)
      isNeeded[operand] = true;
  }
  constexpr std::size_t mostFlags = 4;
  std::vector<std::string> flags;
  for (const Parameter &parameter : graph.parameters()) {
    const ValueId input = parameter.value;
    if (!isNeeded[input])
      continue;
    // A region's parameters have no names.
    if (parameter.role != Role::Input || graph.name(input).empty() ||
        !isSettingSized(graph.type(input)) || flags.size() == mostFlags)
      return {};
    std::optional<double> example;
    for (const Node *node : nodes)
      example = example ? example : comparedWith(graph, *node, input);
    flags.push_back(bindFlag(graph.name(input).str(), graph.type(input), example));
  }
  return adviseBinding(flags);
}

} // namespace importing

BoundValue readBoundValue(const std::string &text) {
  if (text.ends_with(".npy"))
    return {readNpy(text), text};
  const bool isBareList =
      llvm::StringRef(text).ltrim().find('[') != 0 && text.find(',') != std::string::npos;
  return {importing::ListReader(isBareList ? "[" + text + "]" : text).read(), text};
}

} // namespace gradfuse
