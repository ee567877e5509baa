#include "gradfuse/Support/JsonWriter.h"

#include <nlohmann/json.hpp>

#include <utility>

namespace gradfuse {

/// Escapes and the digits of floats are left to the JSON library.
static std::string spellScalar(const Json &scalar) {
  return scalar.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string JsonWriter::compact(llvm::function_ref<void(JsonWriter &)> write) {
  return collectText([&](TextSink sink) {
    JsonWriter json(sink);
    json.levelsWithLines_ = 0;
    write(json);
    json.out_.flush();
  });
}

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
  if (depth_ <= levelsWithLines_)
    newLine(depth_);
}

void JsonWriter::enclose(char open, Entries entries, char close) {
  beginEntry();
  out_ << open;
  ++depth_;
  hasEntry_ = false;
  entries();
  if (--depth_ < levelsWithLines_ && hasEntry_)
    newLine(depth_);
  hasEntry_ = true;
  out_ << close;
  if (depth_ == 0 && levelsWithLines_ > 0)
    (out_ << '\n').flush();
}

JsonWriter &JsonWriter::key(std::string_view name) {
  value(name);
  out_ << ':';
  if (depth_ <= levelsWithLines_)
    out_ << ' ';
  afterKey_ = true;
  return *this;
}

void JsonWriter::value(std::string_view text) {
  beginEntry();
  if (!out_.quoteIfPlain(text))
    out_ << spellScalar(text);
}

void JsonWriter::value(std::int64_t number) {
  beginEntry();
  out_ << number;
}

void JsonWriter::boolean(bool truth) { verbatim(truth ? "true" : "false"); }

void JsonWriter::verbatim(std::string_view json) {
  beginEntry();
  out_ << json;
}

void JsonWriter::document(const Json &json) {
  if (json.is_object())
    return object([&] {
      for (const auto &entry : json.items())
        key(entry.key()).document(entry.value());
    });
  if (json.is_array())
    return arrayOf(json, [&](const Json &entry) { document(entry); });
  if (json.is_string())
    return value(json.get_ref<const std::string &>());
  if (json.type() == Json::value_t::number_integer)
    return value(json.get<std::int64_t>());
  verbatim(spellScalar(json));
}

} // namespace gradfuse
