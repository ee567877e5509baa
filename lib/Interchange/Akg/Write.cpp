// From a Fused operation to a document. Read.cpp explains the writes that come last in a body.
#include "WriteOps.h"

#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

namespace gradfuse {
namespace akg {
namespace {

class BodyWriter {
public:
  BodyWriter(const Operation &fused, TargetKind target) : body_(*fused.regions.front()) {
    document_.target = target;
    document_.tag = fused.attrs.getOr(attr::tag, "fusion");
    if (isCuda(target) && fused.attrs.has(attr::parallelParts)) {
      parts_ = fused.attrs.get(attr::parallelParts);
      document_.coreNum = fused.attrs.get(attr::coreNum);
      const auto isPart = [&](std::int64_t part) {
        return part >= 0 && part < std::ssize(document_.coreNum);
      };
      if (parts_.size() != body_.outputs.size() || !llvm::all_of(parts_, isPart))
        fail("parallel_parts must give each result a part that core_num has");
    }
  }

  Document write() && {
    for (const ValueId parameter : body_.parameterValues()) {
      tensors_[parameter] = document_.add({describedType(body_.type(parameter))});
      document_.inputs.push_back(tensors_[parameter]);
    }
    for (const Node &node : body_.nodes())
      withContext([&] { return "cannot write " + describe(node); }, [&] { writeNode(node); });

    const std::size_t listed = listedOutputCount();
    listOutputs(listed);
    for (std::size_t i = listed; i < body_.outputs.size(); ++i)
      threadThroughOutput(i);
    if (hasNames(listed))
      keepNames();
    return std::move(document_);
  }

private:
  void writeNode(const Node &node) {
    const ValueId result = node.result();
    tensors_[result] = node.op == Op::Constant ? ops_.constant(node.attrs.get(attr::value),
                                                               describedType(body_.type(result)))
                                               : ops_.write(body_, node, tensors_);
    if (node.attrs.get(attr::stitch))
      document_.tensors[tensors_[result]].stitched = true;
  }

  /// The InplaceAssign with fake_output that makes this output, or null.
  const Node *fakeWrite(const Output &output) const {
    const Node *write = body_.producer(output.value, Op::InplaceAssign);
    return write && write->attrs.get(attr::fakeOutput) ? write : nullptr;
  }

  std::size_t listedOutputCount() const {
    const auto isUnlisted = [&](const Output &output) {
      const Node *write = fakeWrite(output);
      return write && !output.name.empty() && output.name == body_.name(write->operands[0]);
    };
    std::size_t count = body_.outputs.size();
    while (count > 1 && isUnlisted(body_.outputs[count - 1]))
      --count;
    return count;
  }

  /// Each output must be the result of an op of its own.
  void listOutputs(std::size_t count) {
    std::vector<bool> available(document_.tensors.size());
    for (const OpDesc &op : document_.ops)
      available[op.output] = true;
    for (std::size_t i = 0; i < count; ++i) {
      const ValueId value = body_.outputs[i].value;
      const TensorId tensor = tensors_[value];
      document_.outputs.push_back(
          available[tensor] ? tensor : ops_.copy(tensor, describedType(body_.type(value))));
      available[tensor] = false;
      if (!parts_.empty())
        document_.parts.push_back(parts_[i]);
    }
  }

  /// Keeps an unlisted write alive as MindSpore does: a listed output passes through it.
  void threadThroughOutput(std::size_t unlisted) {
    std::size_t carrier = document_.outputs.size() - 1;
    while (carrier > 0 && !parts_.empty() && parts_[carrier] != parts_[unlisted])
      --carrier;
    const Node &write = *fakeWrite(body_.outputs[unlisted]);
    const TensorId target = tensors_[write.operands[0]];
    const TensorId value = tensors_[write.operands[1]];
    TensorId &output = document_.outputs[carrier];
    const Node *carriedWrite = fakeWrite(body_.outputs[carrier]);
    if (!carriedWrite) {
      output = ops_.inplaceAssign(target, value, output, false);
      return;
    }
    // A fake output stands for its own write, so that one has to end the chain.
    const TensorId chain = ops_.inplaceAssign(target, value, chainOf(carrier, *carriedWrite), true);
    chains_[carrier] = chain;
    output = ops_.inplaceAssign(tensors_[carriedWrite->operands[0]],
                                tensors_[carriedWrite->operands[1]], chain, true);
  }

  TensorId chainOf(std::size_t carrier, const Node &write) const {
    const auto found = chains_.find(carrier);
    return found == chains_.end() ? tensors_[write.operands[2]] : found->second;
  }

  bool hasNames(std::size_t listed) const {
    llvm::StringSet<> names;
    const auto isNew = [&](const Name &name) {
      return !name.empty() && names.insert(name.str()).second;
    };
    return llvm::all_of(body_.parameterValues(), [&](ValueId x) { return isNew(body_.name(x)); }) &&
           std::all_of(body_.outputs.begin(), body_.outputs.begin() + listed,
                       [&](const Output &output) { return isNew(output.name); });
  }

  void keepNames() {
    for (const ValueId parameter : body_.parameterValues())
      document_.tensors[tensors_[parameter]].name = body_.name(parameter).str();
    for (std::size_t i = 0; i < document_.outputs.size(); ++i)
      document_.tensors[document_.outputs[i]].name = body_.outputs[i].name.str();
  }

  const Graph &body_;
  Document document_;
  OpWriter ops_{document_};
  ValueTable<TensorId> tensors_{body_};
  Ints parts_;
  /// For a fake output, the last of the unlisted writes that pass through it.
  llvm::SmallDenseMap<std::size_t, TensorId> chains_;
};

} // namespace
} // namespace akg

AkgKernel writeAkgKernel(const Operation &fused, TargetKind target) {
  return akg::printDocument(akg::BodyWriter(fused, target).write());
}

} // namespace gradfuse
