#include "gradfuse/Support/Json.h"

#include "gradfuse/Support/JsonWriter.h"
#include "gradfuse/Support/Limits.h"

#include <nlohmann/json.hpp>

namespace gradfuse {

// The parser does not recurse, but copying or printing a document does.
static void refuseDeepNesting(std::string_view text) {
  int depth = 0;
  bool inString = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"')
      inString = !inString;
    else if (inString)
      at += letter == '\\' ? 1 : 0;
    else if (letter == ']' || letter == '}')
      --depth;
    else if ((letter == '[' || letter == '{') && ++depth > limits::jsonNesting)
      fail("the JSON nests more than {} levels deep", limits::jsonNesting);
  }
}

void readJson(std::string_view text, llvm::function_ref<void(const Json &)> read) {
  refuseDeepNesting(text);
  try {
    read(Json::parse(text));
  } catch (const Json::exception &error) {
    const std::string_view message = error.what();
    fail("malformed JSON: {}", message.substr(message.find(']') + 2));
  }
}

std::string compactJson(const Json &document) {
  return JsonWriter::compact([&](JsonWriter &json) { json.document(document); });
}

} // namespace gradfuse
