// The library's ONNX functions. test/lit/Import tests the import itself.
#include "Catch.h"

#include "gradfuse/Eval/Eval.h"
#include "gradfuse/Interchange/ModelOutline.h"
#include "gradfuse/Interchange/Onnx.h"
#include "gradfuse/Interchange/OnnxSave.h"
#include "gradfuse/Support/File.h"

#include <llvm/Support/FileSystem.h>

namespace gradfuse {
namespace {

/// LeNet, whose batch is open, with every weight set to a number of its own.
class SavedLenet {
public:
  SavedLenet() {
    REQUIRE(!llvm::sys::fs::createUniqueDirectory("gradfuse-onnx", scratch_));
    const Graph graph = importFile(source);
    std::vector<std::string> names;
    for (const Parameter &parameter : graph.parameters()) {
      if (parameter.role != Role::Weight)
        continue;
      names.push_back(graph.name(parameter.value).str());
      options.weights[names.back()] =
          Literal::splat(DType::Float32, graph.type(parameter.value).shape, std::ssize(names));
    }
    skeleton = Bytes(onnxSkeleton(mapFile(source), parentPath(source), names));
  }
  SavedLenet(const SavedLenet &) = delete;
  SavedLenet &operator=(const SavedLenet &) = delete;
  ~SavedLenet() { llvm::sys::fs::remove_directories(scratch_); }

  std::string path() const { return joinPath(scratch_.str(), "trained.onnx"); }

  Graph saveAndImport() const {
    saveOnnx(skeleton, path(), options, {});
    return importFile(path());
  }

  void checkWeights(const Graph &graph) const {
    REQUIRE(graph.parameters().size() == 1 + options.weights.size());
    for (const Parameter &parameter : graph.parameters())
      if (parameter.initial)
        CHECK(parameter.initial->compacted() ==
              options.weights.at(graph.name(parameter.value).str()));
  }

  const std::string source = GRADFUSE_TESTDATA "/cases/lenet/model.onnx";
  Bytes skeleton;
  OnnxSaveOptions options;

private:
  static Graph importFile(const std::string &path) {
    ImportOptions import;
    import.dims["batch"] = 2;
    return importOnnx(mapFile(path), parentPath(path), import, {});
  }

  llvm::SmallString<128> scratch_;
};

TEST_CASE_METHOD(SavedLenet, "a saved model has the new weights, and its skeleton has none") {
  CHECK(skeleton.size() < 4000);
  checkWeights(saveAndImport());
  CHECK(!pathExists(path() + ".data"));
}

TEST_CASE_METHOD(SavedLenet, "the weights of a large model are saved beside it") {
  options.maxFileBytes = 100'000;
  checkWeights(saveAndImport());
  CHECK(mapFile(path()).size() < 10'000);
}

TEST_CASE_METHOD(SavedLenet, "a new head replaces what follows the cut") {
  options.head = OnnxHead{"x", 2};
  options.weights = {{"new_head.weight", Literal::splat(DType::Float32, {3, 784}, 0.5)},
                     {"new_head.bias", Literal::splat(DType::Float32, {3}, 8)}};
  const Graph graph = saveAndImport();
  checkWeights(graph);
  Tensors arguments{Tensor::of(Literal::splat(DType::Float32, {2, 1, 28, 28}, 1))};
  for (const Parameter &parameter : graph.parameters())
    if (parameter.initial)
      arguments.push_back(Tensor::of(*parameter.initial));
  CHECK(graph.outputs.at(0).name.str() == "logits");
  CHECK(evaluateGraph(graph, arguments).at(0).literal().compacted() ==
        Literal::splat(DType::Float32, {2, 3}, 784 * 0.5 + 8));
}

TEST_CASE_METHOD(SavedLenet, "a model that was saved with a head can get another") {
  options.head = OnnxHead{"x", 2};
  options.weights = {{"new_head.weight", Literal::splat(DType::Float32, {3, 784}, 0.5)},
                     {"new_head.bias", Literal::splat(DType::Float32, {3}, 8)}};
  saveAndImport();
  skeleton = Bytes(onnxSkeleton(mapFile(path()), ".", {}));
  options.head = OnnxHead{"new_head/features", 2};
  checkWeights(saveAndImport());
}

TEST_CASE_METHOD(SavedLenet, "weights that do not fit the skeleton are refused") {
  options.weights["0.bias"] = Literal::splat(DType::Float32, {7}, 1);
  CHECK_REFUSES(saveAndImport(), "'0.bias' is f32[6], but the trained one is f32[7]");
  options.weights.erase("0.bias");
  CHECK_REFUSES(saveAndImport(), "'0.bias' is not among the trained ones");
  CHECK(!pathExists(path()));
}

TEST_CASE("an outline needs no bound dims") {
  const ModelOutline outline =
      outlineOnnx(mapFile(GRADFUSE_TESTDATA "/cases/lenet/model.onnx"), ".");
  CHECK(outline.inputs.at(0).type == "float32 [batch,1,28,28]");
  REQUIRE(outline.openDims.size() == 1);
  CHECK(outline.openDims[0].name == "batch");
  CHECK(outline.weights.size() == 10);
  CHECK(outline.ops.at(0).name == "Conv");
  CHECK(outline.ops.at(0).count == 2);
}

TEST_CASE("an outline survives missing external data") {
  const ModelOutline outline =
      outlineOnnx(mapFile(GRADFUSE_TESTDATA "/cases/bert/model.onnx"), GRADFUSE_TESTDATA);
  CHECK(outline.inputs.size() == 2);
  CHECK(outline.weightsError.find("'model.onnx.data' is missing") != std::string::npos);
}

} // namespace
} // namespace gradfuse
