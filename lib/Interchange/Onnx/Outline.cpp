#include "gradfuse/Interchange/Onnx.h"

#include "Onnx/Importers.h"
#include "Onnx/Initializers.h"
#include "Onnx/Rules/RuleFile.h"
#include "gradfuse/Support/Text.h"

namespace gradfuse {
namespace onnx {
namespace {

std::vector<ModelOutline::Weight> outlineWeights(Model &model, TensorReader tensors) {
  sortNodes(model);
  StoredValues stored = takeInitializers(model, tensors);
  chooseWeights(stored, model, {});
  std::vector<ModelOutline::Weight> weights;
  for (const StoredValue &one : stored) {
    if (!isFloat(one.value.type().dtype))
      continue;
    ModelOutline::Weight weight{std::string(one.name), one.value.type(),
                                one.value.type().elements() == 0 ? "it is empty"
                                                                 : one.whyUntrained};
    for (const OtherName &other : one.otherNames)
      if (other.isInSource())
        weight.remark = fmt::format(
            "{}{} in PyTorch", other.kind == OtherName::Kind::Source ? "" : "the transpose of ",
            quote(other.name));
    weights.push_back(std::move(weight));
  }
  return weights;
}

} // namespace
} // namespace onnx

ModelOutline outlineOnnx(const Bytes &file, const std::string &folder,
                         const GradientRuleFile *definitions) {
  onnx::Model model = onnx::readModel(file.view());
  ModelOutline outline;
  outline.producer = model.producer;
  outline.opset = model.opset;
  importing::outlineInputs(onnx::openInputs(model.graph), outline);
  for (const importing::ModelInput &output : model.graph.declaredOutputs)
    outline.outputs.push_back(importing::outlineTensor(output));
  const onnx::OnnxImporters ops;
  const onnx::RuleFile rules =
      definitions ? onnx::RuleFile(*definitions, model, ops) : onnx::RuleFile();
  outline.ops = ops.countOps(model);
  try {
    outline.weights = onnx::outlineWeights(model, {file, importing::ExternalFiles(folder)});
  } catch (const Error &error) {
    outline.weightsError = error.what();
  }
  return outline;
}

} // namespace gradfuse
