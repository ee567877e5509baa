// Constants, tuples, functions and the order of effects. None of them computes a tensor.
#include "Common/Slicing.h"
#include "MindIR/Importers.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::mindir {
namespace {

Value firstArgument(const Call &call) { return call.argument(0); }

Value importLoad(const Call &call) {
  const auto *variable = call.argument(0).as<Variable>();
  if (!variable)
    return call.argument(0);
  const auto *monad = call.argument(1).as<Monad>();
  return call.block().read(*variable, monad ? *monad : call.block().now());
}

std::int64_t itemIndex(const Call &call) {
  return wrapIndex(call.setting(1, "index").integer(), std::ssize(call.argument(0).items()));
}

/// A loop over a sequence may compute its index from data.
Value importGetItem(const Call &call) {
  if (!call.argument(1).as<Expr>())
    return call.argument(0).items()[itemIndex(call)];
  return gather(stack(call.tensorList(), 0), reshape(call.tensor(1), {}), 0);
}

Value importSetItem(const Call &call) {
  std::vector<Value> items = call.argument(0).items();
  items[itemIndex(call)] = call.argument(2);
  return Value::tuple(std::move(items));
}

Value joined(llvm::ArrayRef<Value> first, llvm::ArrayRef<Value> second) {
  std::vector<Value> items = first;
  llvm::append_range(items, second);
  return Value::tuple(std::move(items));
}

Value importSequenceSlice(const Call &call) {
  const llvm::ArrayRef<Value> all = call.argument(0).items();
  const SliceRange range =
      clampSlice({call.setting(1, "start").integer(), call.setting(2, "stop").integer(),
                  call.setting(3, "step").integer()},
                 std::ssize(all));
  std::vector<Value> items;
  for (std::int64_t at = range.begin; range.step > 0 ? at < range.end : at > range.end;
       at += range.step)
    items.push_back(all[at]);
  return Value::tuple(std::move(items));
}

/// Between two functions, or two tensors.
Value choose(const Call &call, Expr condition, const Value &ifTrue, const Value &ifFalse) {
  condition = cast(reshape(condition, {}), DType::Bool);
  if (const std::optional<Literal> known = call.block().folded(condition).literal())
    return known->integerAt(0) != 0 ? ifTrue : ifFalse;
  if (ifTrue.isTensor() || ifTrue.isNumber())
    return where(condition, call.block().tensorOf(ifTrue), call.block().tensorOf(ifFalse));
  return Value::compound(CompoundKind::Choice, {condition, ifTrue, ifFalse});
}

Value importSwitch(const Call &call) {
  return choose(call, call.tensor(0), call.argument(1), call.argument(2));
}

/// Calls one of a list of cells.
Value importSwitchLayer(const Call &call) {
  const llvm::ArrayRef<Value> layers = call.argument(1).items();
  const std::int64_t count = requireSize("the number of cells", std::ssize(layers));
  const Expr index = binary(Op::FloorMod, call.tensor(0), count);
  Value chosen = layers.back();
  for (std::int64_t layer = count - 2; layer >= 0; --layer)
    chosen = choose(call, equal(index, layer), layers[layer], chosen);
  return chosen;
}

Value importPartial(const Call &call) {
  return call.arguments().size() > 1 ? Value::compound(CompoundKind::Partial, call.arguments())
                                     : call.argument(0);
}

} // namespace

OpRows languageOps() {
  OpRows rows{
      {"Constant", [](const Call &call) { return call.attribute("value").value(); }, Op::Constant},
      {"Depend ControlDepend TupleToList ListToTuple mutable", firstArgument, Op::Reshape},
      {"Load", importLoad, Op::Reshape},
      {"UpdateState", [](const Call &call) { return Value::of(call.block().now()); }, Op::Reshape},
      {"Print ScalarSummary TensorSummary ImageSummary HistogramSummary",
       [](const Call &) { return Value(); }, Op::Constant},
      {"MakeTuple make_tuple RealMakeTuple MakeList make_list RealMakeList",
       [](const Call &call) { return Value::tuple(call.arguments().vec()); }, Op::Reshape},
      {"TupleGetItem tuple_getitem RealTupleGetItem ListGetItem list_getitem", importGetItem,
       Op::Reshape},
      {"tuple_setitem list_setitem", importSetItem, Op::Reshape},
      {"sequence_len",
       [](const Call &call) { return Value::of<std::int64_t>(call.argument(0).items().size()); },
       Op::Constant},
      {"SequenceAdd",
       [](const Call &call) { return joined(call.argument(0).items(), call.argument(1).items()); },
       Op::Reshape},
      {"ListAppend",
       [](const Call &call) { return joined(call.argument(0).items(), call.argument(1)); },
       Op::Reshape},
      {"SequenceSlice", importSequenceSlice, Op::Reshape},
      {"Partial", importPartial, Op::If},
      {"Switch switch", importSwitch, Op::If},
      {"SwitchLayer switch_layer", importSwitchLayer, Op::If},
  };
  for (OpRow &row : rows)
    row.passesValues = true;
  return rows;
}

} // namespace gradfuse::mindir
