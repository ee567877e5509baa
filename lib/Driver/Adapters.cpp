#include "gradfuse/Driver/Adapters.h"

#include "Report.h"
#include "gradfuse/Program/KernelGraph.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <nlohmann/json.hpp>

namespace gradfuse {
namespace {

Ints integersIn(const Json &json) {
  const auto values = json.get<std::vector<std::int64_t>>();
  return {values.begin(), values.end()};
}

Adapter adapterFromJson(const Json &json) {
  const auto dtypeText = json.at("dtype").get<std::string>();
  const std::optional<DType> dtype = parseDType(dtypeText);
  if (!dtype)
    fail("an adapter has the unknown dtype {}", quote(dtypeText));
  std::vector<Rearrangement> steps;
  for (const Json &step : json.at("steps"))
    steps.push_back({integersIn(step.at("shape")), integersIn(step.at("perm"))});
  return {.weight = json.at("weight").get<std::string>(),
          .module = json.at("module").get<std::string>(),
          .scale = json.at("scale").get<double>(),
          .isQuantized = json.at("quantized").get<bool>(),
          .isLookedUp = json.at("looked_up").get<bool>(),
          .type = {*dtype, integersIn(json.at("shape"))},
          .steps = std::move(steps)};
}

} // namespace

Json adapterToJson(const Adapter &adapter) {
  Json steps = Json::array();
  for (const Rearrangement &step : adapter.steps)
    steps.push_back({{"shape", IntsRef(step.shape).vec()}, {"perm", IntsRef(step.perm).vec()}});
  return {{"weight", adapter.weight},
          {"module", adapter.module},
          {"scale", adapter.scale},
          {"quantized", adapter.isQuantized},
          {"looked_up", adapter.isLookedUp},
          {"dtype", dtypeName(adapter.type.dtype)},
          {"shape", IntsRef(adapter.type.shape).vec()},
          {"steps", std::move(steps)}};
}

std::vector<Adapter> readAdapters(const std::string &folder) {
  std::vector<Adapter> adapters;
  const auto read = [&](const Json &report) {
    for (const Json &adapter : report.value("adapters", Json::array()))
      adapters.push_back(adapterFromJson(adapter));
  };
  readReport(folder, read);
  return adapters;
}

} // namespace gradfuse
