// What --lora did, as `adapters` in a folder's report.json.
#pragma once

#include "gradfuse/Support/Json.h"
#include "gradfuse/Training/Adapter.h"

namespace gradfuse {

Json adapterToJson(const Adapter &adapter);

/// Empty for a folder that was compiled without --lora.
std::vector<Adapter> readAdapters(const std::string &folder);

} // namespace gradfuse
