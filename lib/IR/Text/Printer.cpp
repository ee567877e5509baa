#include "gradfuse/IR/TextForm.h"

#include "Text/Syntax.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/Support/Error.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/Support/ConvertUTF.h>

namespace gradfuse {

namespace {

/// Larger constants print as hexadecimal bytes, and larger weights not at all.
constexpr std::int64_t mostListedElements = 16;

void appendQuoted(TextStream &text, std::string_view content) {
  if (text.quoteIfPlain(content))
    return;
  const auto *start = reinterpret_cast<const llvm::UTF8 *>(content.data());
  const bool isUtf8 = llvm::isLegalUTF8String(&start, start + content.size()) != 0;
  text << '"';
  for (const unsigned char letter : content) {
    if (letter > 0x7f ? !isUtf8 : !llvm::isPrint(letter) || letter == '"' || letter == '\\')
      text << fmt::format("\\{:02X}", letter);
    else
      text << static_cast<char>(letter);
  }
  text << '"';
}

void appendName(TextStream &text, std::string_view name) {
  if (llvm::all_of(name, [](char letter) { return isWordLetter(letter); }) &&
      !isValueNumber(name) && name.find("//") == std::string_view::npos)
    text << name;
  else
    appendQuoted(text, name);
}

std::string elementText(const Literal &literal, std::int64_t index) {
  const DType dtype = literal.type().dtype;
  if (dtype == DType::Bool)
    return literal.integerAt(index) != 0 ? "true" : "false";
  if (dtype == DType::UInt64)
    return std::to_string(static_cast<std::uint64_t>(literal.integerAt(index)));
  if (isInteger(dtype))
    return std::to_string(literal.integerAt(index));
  const double value = literal.doubleAt(index);
  return dtype == DType::Float64 ? fmt::format("{}", value)
                                 : fmt::format("{}", static_cast<float>(value));
}

void appendLiteral(TextStream &text, const Literal &literal) {
  const std::int64_t count = literal.type().elements();
  if (literal.isSplat()) {
    text << elementText(literal, 0);
  } else if (count > mostListedElements) {
    text << "bytes \"" << llvm::toHex(llvm::StringRef(literal.bytes().view())) << '"';
  } else {
    text << '[';
    for (std::int64_t index = 0; index < count; ++index)
      text << (index == 0 ? "" : ", ") << elementText(literal, index);
    text << ']';
  }
}

void appendAttrValue(TextStream &text, const Attr &attr) {
  const AttrValue &value = attr.value;
  switch (attr.key->kind) {
  case AttrKind::Bool:
    text << "true";
    break;
  case AttrKind::Int:
    text << std::get<std::int64_t>(value);
    break;
  case AttrKind::Float:
    text << fmt::format("{}", std::get<double>(value));
    break;
  case AttrKind::IntList:
    text << toString(std::get<Ints>(value));
    break;
  case AttrKind::DType:
    text << dtypeShortName(std::get<DType>(value));
    break;
  case AttrKind::ScatterMode:
    text << scatterModeName(std::get<ScatterMode>(value));
    break;
  case AttrKind::String:
    appendQuoted(text, std::get<std::string>(value));
    break;
  case AttrKind::Tensor:
    appendLiteral(text, std::get<Literal>(value));
    break;
  }
}

/// A graph stores each type once, so its address stands for it.
using TypeTexts = llvm::DenseMap<const Type *, std::string>;

class GraphPrinter {
public:
  GraphPrinter(const Graph &graph, TextStream &text, TypeTexts &typeTexts, std::size_t depth = 0,
               const Region *region = nullptr)
      : graph_(graph), region_(region), text_(text), typeTexts_(typeTexts), depth_(depth),
        repeated_(repeatedNames(graph)), numbers_(graph, byName) {}

  void printParameters() {
    const bool ownLines = graph_.parameters().size() > 3;
    text_ << '(';
    list(graph_.parameters(), ownLines ? "," : ", ", [&](const Parameter &parameter) {
      if (ownLines)
        newLine(2);
      printParameter(parameter);
    });
    text_ << ')';
  }

  void printBody() {
    text_ << " {";
    for (const Node &node : graph_.nodes()) {
      newLine(1);
      printNode(node);
    }
    for (const Alias &alias : graph_.aliases) {
      newLine(1);
      text_ << "alias ";
      use(alias.value);
      text_ << " to ";
      use(alias.origin);
    }
    newLine(1);
    printReturn();
    newLine(0);
    text_ << '}';
  }

private:
  static constexpr std::uint32_t byName = UINT32_MAX;

  void newLine(std::size_t extraDepth) {
    text_ << '\n';
    for (std::size_t level = 0; level < depth_ + extraDepth; ++level)
      text_ << "  ";
  }

  template <class Range, class Print>
  void list(const Range &items, std::string_view separator, Print print) {
    bool isFirst = true;
    for (const auto &item : items) {
      if (!std::exchange(isFirst, false))
        text_ << separator;
      print(item);
    }
  }

  void define(ValueId value) {
    if (graph_.name(value).empty() || repeated_[value])
      numbers_[value] = nextNumber_++;
    use(value);
  }

  void use(ValueId value) {
    text_ << '%';
    if (numbers_[value] == byName)
      appendName(text_, graph_.name(value).str());
    else
      text_ << std::int64_t{numbers_[value]};
  }

  void printTypeOf(ValueId value) {
    std::string &known = typeTexts_[&graph_.type(value)];
    if (known.empty())
      known = toString(graph_.type(value));
    text_ << known;
  }

  void printParameter(const Parameter &parameter) {
    define(parameter.value);
    text_ << ": ";
    if (parameter.role == Role::State)
      text_ << "state ";
    else if (parameter.role == Role::Weight)
      text_ << (parameter.trainable ? "weight " : "buffer ");
    printTypeOf(parameter.value);
    const std::optional<Literal> &initial = parameter.initial;
    if (initial && (parameter.role != Role::Weight || initial->isSplat() ||
                    initial->type().elements() <= mostListedElements)) {
      text_ << " = ";
      appendLiteral(text_, *initial);
    }
    if (parameter.classes)
      text_ << fmt::format(" classes({})", *parameter.classes);
    if (parameter.isShifted)
      text_ << " shifted";
    for (const OtherName &other : parameter.otherNames) {
      text_ << fmt::format(" aka({} ", kindName(other.kind));
      appendQuoted(text_, other.name);
      text_ << ')';
    }
  }

  void printAttrs(const Attrs &attrs) {
    if (attrs.empty())
      return;
    text_ << " {";
    list(attrs, ", ", [&](const Attr &attr) {
      text_ << attr.key->name;
      text_ << " = ";
      appendAttrValue(text_, attr);
    });
    text_ << '}';
  }

  void printNode(const Node &node) {
    list(node.results(), ", ", [&](ValueId result) { define(result); });
    text_ << " = ";
    text_ << opName(node.op);
    text_ << '(';
    if (node.op == Op::Constant)
      appendLiteral(text_, node.attrs.get(attr::value));
    list(node.operands, ", ", [&](ValueId operand) { use(operand); });
    text_ << ')';
    if (node.op == Op::Constant)
      printAttrs(node.attrs.without(attr::value));
    else
      printAttrs(node.attrs);
    if (graph_.isTyped(node.result())) {
      text_ << " : ";
      list(node.results(), ", ", [&](ValueId result) { printTypeOf(result); });
    }
    if (const Location &location = region_ ? locationIn(*region_, node) : node.location;
        !location.node.empty()) {
      text_ << " loc(";
      if (location.backward)
        text_ << "grad ";
      appendQuoted(text_, location.node.str());
      if (!location.ops.empty()) {
        text_ << ", ops ";
        appendQuoted(text_, location.ops.str());
      }
      text_ << ')';
    }
    for (const Region &region : node.regions) {
      newLine(2);
      text_ << "region";
      GraphPrinter inner(*region, text_, typeTexts_, depth_ + 2, &region);
      inner.printParameters();
      inner.printBody();
    }
  }

  void printReturn() {
    const bool ownLines = graph_.outputs.size() > 3 && depth_ == 0;
    text_ << "return";
    list(graph_.outputs, ",", [&](const Output &output) {
      if (ownLines)
        newLine(2);
      else
        text_ << ' ';
      use(output.value);
      // An output of the top-level graph is named after its value unless it says otherwise.
      const bool implied = depth_ == 0 && numbers_[output.value] == byName
                               ? output.name == graph_.name(output.value)
                               : output.name.empty();
      if (!implied) {
        text_ << " as ";
        appendQuoted(text_, output.name.str());
      }
    });
  }

  const Graph &graph_;
  /// Null for the top-level graph.
  const Region *region_;
  TextStream &text_;
  TypeTexts &typeTexts_;
  std::size_t depth_;
  ValueTable<bool> repeated_;
  ValueTable<std::uint32_t> numbers_;
  std::uint32_t nextNumber_ = 0;
};

} // namespace

void printGraph(const Graph &graph, TextSink sink) {
  TextStream text(sink);
  TypeTexts typeTexts;
  text << fmt::format("ir_version {}\ngraph @", textFormVersion);
  appendName(text, graph.header.name);
  GraphPrinter printer(graph, text, typeTexts);
  printer.printParameters();
  if (graph.header.target)
    text << fmt::format(" target({})", targetName(*graph.header.target));
  if (graph.header.codegen)
    text << fmt::format(" codegen({})", codegenName(*graph.header.codegen));
  if (graph.header.stage != Stage::Import)
    text << fmt::format(" stage({})", stageName(graph.header.stage));
  if (graph.header.precision)
    text << fmt::format(" precision({})", precisionName(*graph.header.precision));
  if (graph.header.usesBatchStatistics)
    text << " batch_statistics";
  printer.printBody();
  (text << '\n').flush();
}

std::string printGraph(const Graph &graph) {
  return collectText([&](TextSink sink) { printGraph(graph, sink); });
}

} // namespace gradfuse
