#include "gradfuse/Driver/Source.h"

#include "gradfuse/Program/KernelGraph.h"
#include "gradfuse/Support/File.h"

#include <nlohmann/json.hpp>

namespace gradfuse {

NLOHMANN_JSON_SERIALIZE_ENUM(GradSet, {{GradSet::None, "none"},
                                       {GradSet::Weights, "weights"},
                                       {GradSet::Inputs, "inputs"},
                                       {GradSet::All, "all"}})
NLOHMANN_JSON_SERIALIZE_ENUM(LossKind, {{LossKind::None, "none"},
                                        {LossKind::SoftmaxCrossEntropy, "softmax-ce"},
                                        {LossKind::MeanSquaredError, "mse"},
                                        {LossKind::BinaryCrossEntropy, "bce"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rename, from, to)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NewHead, tensor, classes)

namespace {

/// Calls `visit(key, field)` for each option that is recorded, so that writing and reading agree.
template <class Options, class Visit> void forEachSourceOption(Options &options, Visit visit) {
  auto &training = options.training;
  auto &optimizer = training.optimizer;
  visit("input_shapes", options.import.inputShapes);
  visit("dims", options.import.dims);
  visit("renames", options.renames);
  visit("grad", training.grad);
  visit("wrt", training.wrt);
  visit("freeze", training.freeze);
  visit("loss", training.loss);
  visit("loss_on", training.lossOn);
  visit("class_axis", training.classAxis);
  visit("new_head", training.newHead);
  visit("train_mode", training.trainMode);
  visit("seed", training.seed);
  visit("optimizer", optimizer.name);
  visit("lr", optimizer.learningRate);
  visit("momentum", optimizer.momentum);
  visit("beta1", optimizer.beta1);
  visit("beta2", optimizer.beta2);
  visit("epsilon", optimizer.epsilon);
  visit("weight_decay", optimizer.weightDecay);
  visit("clip_norm", optimizer.clipNorm);
  visit("loss_scale", optimizer.lossScale);
}

template <class T> Json optionToJson(const T &value) { return value; }
template <class T> Json optionToJson(const std::optional<T> &value) {
  return value ? Json(*value) : Json();
}

template <class T> void optionFromJson(const Json &json, T &value) { json.get_to(value); }
template <class T> void optionFromJson(const Json &json, std::optional<T> &value) {
  value = json.get<T>();
}

} // namespace

Json sourceToJson(const CompileOptions &options) {
  Json source = Json::object();
  forEachSourceOption(options, [&](const char *key, const auto &option) {
    if (Json value = optionToJson(option); !value.empty())
      source[key] = std::move(value);
  });
  if (!options.training.hasOptimizer())
    source["optimizer"] = "none";
  return source;
}

CompileOptions readSourceOptions(const std::string &folder) {
  CompileOptions options;
  const auto read = [&](const Json &report) {
    const Json &record = report.at("source");
    options.precision = report.at("precision") == "mixed" ? Precision::Mixed : Precision::Fp32;
    forEachSourceOption(options, [&](const char *key, auto &option) {
      if (record.contains(key))
        optionFromJson(record[key], option);
    });
  };
  const std::string path = plainOrCompressed(joinPath(folder, folder::report));
  const Bytes file = mapFile(path);
  withContext([&]() -> const std::string & { return path; }, [&] { readJson(file.view(), read); });
  if (options.training.optimizer.name == "none")
    options.training.optimizer.name.clear();
  return options;
}

} // namespace gradfuse
