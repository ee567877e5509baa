// JSON documents. Only source files include <nlohmann/json.hpp>, which is slow to compile.
#pragma once

#include "gradfuse/Support/Error.h"

#include <nlohmann/json_fwd.hpp>

#include <llvm/ADT/STLFunctionalExtras.h>

#include <string>
#include <string_view>

namespace gradfuse {

/// Objects keep their keys sorted.
using Json = nlohmann::json;

/// Parses `text` and hands the document to `read`. Bad syntax, absurd nesting, and a missing key or
/// wrong type met inside `read` all become input errors.
void readJson(std::string_view text, llvm::function_ref<void(const Json &)> read);

/// The document on one line, as JsonWriter::compact prints it.
std::string compactJson(const Json &document);

} // namespace gradfuse
