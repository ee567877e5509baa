#include "gradfuse/IR/Op.h"

#include "Ops/Families.h"
#include "Spellings.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

static constexpr std::array everyOp{
#define GRADFUSE_OP(name) Op::name,
#include "gradfuse/IR/Ops/All.def"
#undef GRADFUSE_OP
};

static constexpr std::array<std::string_view, everyOp.size()> opNames{
#define GRADFUSE_OP(name) #name,
#include "gradfuse/IR/Ops/All.def"
#undef GRADFUSE_OP
};

static constexpr std::array<const AttrSpec *, 9> attrsOfAnyOp{
    &attr::skip,         &attr::aggregate,          &attr::inplaceAlgo,
    &attr::inplaceGroup, &attr::inplaceOutputIndex, &attr::aiCpu,
    &attr::nopOp,        &attr::dynInputSizes,      &attr::stitch};

static OpRows collectOpTable() {
  OpRows table;
  for (const auto family : {elementwiseOps, reductionOps, movementOps, indexingOps, contractionOps,
                            poolOps, controlOps, compositeOps, ascendOps})
    llvm::append_range(table, family());
  llvm::sort(table, [](const OpInfo &a, const OpInfo &b) { return a.op < b.op; });
  for (std::size_t index = 0; index < everyOp.size(); ++index)
    if (index >= table.size() || table[index].op != everyOp[index])
      failInternal("the op table needs exactly one row for {}", opNames[index]);
  return table;
}

const OpInfo &opInfo(Op op) {
  static const OpRows table = collectOpTable();
  return table[static_cast<std::size_t>(op)];
}

llvm::ArrayRef<Op> allOps() { return everyOp; }
std::string_view opName(Op op) { return opNames[static_cast<std::size_t>(op)]; }
std::optional<Op> parseOp(std::string_view name) { return findSpelling<Op>(opNames, name); }

const AttrSpec *findAttr(Op op, std::string_view name) {
  using Keys = llvm::ArrayRef<const AttrSpec *>;
  for (const Keys keys : {Keys(opInfo(op).attrs), Keys(attrsOfAnyOp)})
    for (const AttrSpec *key : keys)
      if (key && key->name == name)
        return key;
  return nullptr;
}

std::size_t resultCount(const Operation &operation, std::size_t operands) {
  const OpInfo &info = opInfo(operation.op);
  return info.countResults ? info.countResults(operation, operands) : info.results;
}

Refs refsOf(const Operation &operation, std::size_t operands) {
  const OpInfo &info = opInfo(operation.op);
  return info.refs ? info.refs(operation, operands) : Refs();
}

static void checkOperandCount(OpInfo::Arity arity, std::size_t count) {
  if (count >= arity.least && count <= arity.most)
    return;
  if (arity.least == arity.most)
    fail("the number of operands must be {}", arity.least);
  if (count < arity.least)
    fail("the number of operands must be at least {}", arity.least);
  fail("the number of operands must be at most {}", arity.most);
}

static std::string signatureOf(Op op, TypesRef operands) {
  constexpr std::size_t mostShown = 8;
  std::string list;
  for (const Type &type : operands.take_front(mostShown))
    list += (list.empty() ? "" : ", ") + toString(type);
  return fmt::format("{}({}{})", opName(op), list, operands.size() > mostShown ? ", ..." : "");
}

Types inferTypes(const Operation &operation, llvm::ArrayRef<Type> operands) {
  return withContext([&] { return signatureOf(operation.op, operands); },
                     [&] {
                       const OpInfo &info = opInfo(operation.op);
                       checkOperandCount(info.operands, operands.size());
                       Types results = info.infer(operation, operands);
                       for (const Type &result : results)
                         requireWithinLimits(result);
                       return results;
                     });
}

bool isView(const Operation &operation) {
  return opInfo(operation.op).kind == OpKind::View || operation.attrs.has(attr::nopOp);
}

} // namespace gradfuse
