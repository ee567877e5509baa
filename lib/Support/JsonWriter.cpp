#include "gradfuse/Support/JsonWriter.h"

#include "JsonText.h"

#include <nlohmann/json.hpp>

namespace gradfuse {

void JsonWriter::newLine(int depth) {
  out_ << '\n';
  for (int level = 0; level < depth; ++level)
    out_ << "  ";
}

void JsonWriter::beginEntry() {
  if (std::exchange(afterKey_, false) || depth_ == 0)
    return;
  if (std::exchange(hasEntry_, true))
    out_ << ',';
  if (depth_ <= levelsWithLines)
    newLine(depth_);
}

void JsonWriter::enclose(char open, Entries entries, char close) {
  beginEntry();
  out_ << open;
  ++depth_;
  hasEntry_ = false;
  entries();
  if (--depth_ < levelsWithLines && hasEntry_)
    newLine(depth_);
  hasEntry_ = true;
  out_ << close;
  if (depth_ == 0)
    (out_ << '\n').flush();
}

JsonWriter &JsonWriter::key(std::string_view name) {
  value(name);
  out_ << (depth_ <= levelsWithLines ? std::string_view(": ") : std::string_view(":"));
  afterKey_ = true;
  return *this;
}

void JsonWriter::value(std::string_view text) {
  beginEntry();
  if (needsNoEscapes(text))
    out_ << '"' << text << '"';
  else
    out_ << jsonString(text);
}

void JsonWriter::value(std::int64_t number) {
  beginEntry();
  out_ << number;
}

void JsonWriter::boolean(bool truth) {
  beginEntry();
  out_ << (truth ? "true" : "false");
}

void JsonWriter::document(const Json &json) {
  if (json.is_object())
    return object([&] {
      for (const auto &entry : json.items())
        key(entry.key()).document(entry.value());
    });
  if (json.is_array())
    return arrayOf(json, [&](const Json &entry) { document(entry); });
  beginEntry();
  out_ << compactJson(json);
}

} // namespace gradfuse
