// From a document to a Fused operation.
//
// AKG has several ways to overwrite an input. The body that is read has one: each write is an
// InplaceAssign(input, value, value) with fake_output, and is an output of the body. Writes that
// the kernel does not list as fake outputs come last, under the name of the input.
#include "ReadOps.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Verifier.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

namespace gradfuse {
namespace akg {
namespace {

class BodyReader {
public:
  explicit BodyReader(const Document &document)
      : document_(document), values_(document.tensors.size()) {}

  Operation read() && {
    body_.header.name = document_.name;
    body_.header.target = document_.target;
    for (const TensorId input : document_.inputs) {
      values_[input] = build_.parameter(nameOf(input), document_.type(input));
      inputsByName_[nameOf(input)] = input;
    }
    for (const OpDesc &op : document_.ops)
      withContext(
          [&] { return fmt::format("op {} for {}", quote(op.name), quote(nameOf(op.output))); },
          [&] { readStep(op); });
    const Ints parts = readOutputs();
    removeDeadNodes(body_);

    Attrs attrs;
    if (!document_.tag.empty())
      attrs.set({attr::tag, document_.tag});
    if (!document_.parts.empty())
      attrs.set({attr::parallelParts, parts}).set({attr::coreNum, document_.coreNum});
    return {Op::Fused, std::move(attrs), {std::make_shared<const Graph>(std::move(body_))}};
  }

private:
  const std::string &nameOf(TensorId tensor) const { return document_.tensors[tensor].name; }

  Expr valueOf(TensorId id) {
    const TensorDesc &tensor = document_.tensors[id];
    if (values_[id])
      return values_[id];
    const Expr scalar = build_.constant(*tensor.value);
    return values_[id] =
               tensor.type.shape == Shape{1}
                   ? scalar
                   : build_.createTyped({Op::BroadcastTo, {{attr::shape, tensor.type.shape}}},
                                        {scalar}, {tensor.type})[0];
  }

  void readStep(const OpDesc &op) {
    if (op.name == "Assign" || op.name == "InplaceAssign") {
      readWrite(op);
      return;
    }
    Exprs operands;
    for (const TensorId input : op.inputs)
      operands.push_back(valueOf(input));
    Expr result = readOp(op, operands, document_.type(op.output));
    if (document_.tensors[op.output].stitched)
      result = stitched(result);
    values_[op.output] = result;
  }

  /// Nodes never change, so this repeats the producer with the mark and leaves the first one dead.
  Expr stitched(Expr value) {
    const Node *producer = body_.producer(value);
    if (!producer || producer->op == Op::Constant)
      return value;
    return build_.createTyped({producer->op, producer->attrs.with({attr::stitch, true})},
                              producer->operands, {value.type()})[0];
  }

  /// Both ops yield their last input, and later readers of the target see its old value.
  void readWrite(const OpDesc &op) {
    const std::size_t arity = op.name == "Assign" ? 2 : 3;
    if (op.inputs.size() != arity)
      fail("it needs {} inputs, but has {}", arity, op.inputs.size());
    const auto target = inputsByName_.find(nameOf(op.inputs[0]));
    if (target == inputsByName_.end())
      fail("it overwrites {}, which is not an input of the kernel", quote(nameOf(op.inputs[0])));
    lastWrites_[target->second] = {&op,
                                   viewAs(valueOf(op.inputs[1]), document_.type(target->second))};
    values_[op.output] = viewAs(valueOf(op.inputs.back()), document_.type(op.output));
  }

  Expr fakeOutput(TensorId target, Expr value) {
    return build_.createTyped({Op::InplaceAssign, {{attr::fakeOutput, true}}},
                              {values_[target], value, value}, {value.type()})[0];
  }

  /// Returns the parallel part of each output.
  Ints readOutputs() {
    llvm::StringMap<TensorId> fakeTargets;
    for (const auto &[target, write] : lastWrites_)
      if (write.op->flag("fake_output"))
        fakeTargets[nameOf(write.op->output)] = target;

    for (const TensorId output : document_.outputs) {
      const auto fake = fakeTargets.find(nameOf(output));
      if (fake == fakeTargets.end()) {
        body_.outputs.push_back({viewAs(valueOf(output), document_.type(output)), nameOf(output)});
        continue;
      }
      Write &write = lastWrites_[fake->second];
      write.listed = true;
      body_.outputs.push_back({fakeOutput(fake->second, write.value), nameOf(output)});
    }

    Ints parts = document_.parts;
    const Ints partOf = document_.partOfEachTensor();
    for (const auto &[target, write] : lastWrites_) {
      if (write.listed)
        continue;
      body_.outputs.push_back({fakeOutput(target, write.value), nameOf(target)});
      parts.push_back(std::max<std::int64_t>(partOf[write.op->output], 0));
    }
    return parts;
  }

  struct Write {
    const OpDesc *op = nullptr;
    Expr value;
    bool listed = false;
  };

  const Document &document_;
  Graph body_;
  Builder build_{body_};
  std::vector<Expr> values_;
  llvm::StringMap<TensorId> inputsByName_;
  llvm::MapVector<TensorId, Write> lastWrites_;
};

} // namespace
} // namespace akg

std::vector<Operation> readAkgKernels(std::string_view json) {
  std::vector<Operation> kernels;
  for (const akg::Document &document : akg::parseDocuments(json)) {
    kernels.push_back(akg::BodyReader(document).read());
    verify(graphOfKernel(kernels.back()));
  }
  return kernels;
}

} // namespace gradfuse
