#include "Catch.h"

#include "gradfuse/Support/JsonWriter.h"

#include <vector>

using namespace gradfuse;

TEST_CASE("the outer two levels of JSON take a line an entry") {
  const std::string text = collectText([](TextSink sink) {
    JsonWriter json(sink);
    json.object([&] {
      json.key("none").array([] {});
      json.key("rows").array([&] {
        json.object([&] { json.key("a\"b").list(std::vector<std::int64_t>{INT64_MIN, 2}); });
        json.value("line\n\xff");
      });
    });
  });
  CHECK(text == "{\n  \"none\": [],\n  \"rows\": [\n    {\"a\\\"b\":[-9223372036854775808,2]},\n"
                "    \"line\\n\xef\xbf\xbd\"\n  ]\n}\n");
}

TEST_CASE("compact JSON has no line breaks, and takes members that were printed earlier") {
  const std::string text = JsonWriter::compact([](JsonWriter &json) {
    json.object([&] {
      json.key("a").null();
      json.verbatim(R"("b":1,"c":[])");
      json.key("d").array([&] {
        json.boolean(true);
        json.verbatim("1.0");
      });
    });
  });
  CHECK(text == R"({"a":null,"b":1,"c":[],"d":[true,1.0]})");
  CHECK(JsonWriter::compact([](JsonWriter &json) { json.value("\t"); }) == R"("\t")");
}

TEST_CASE("a stream passes on pieces of any size in order") {
  std::string expected;
  const std::string text = collectText([&](TextSink sink) {
    TextStream stream(sink);
    for (std::size_t size = 1; size < 1'000'000; size *= 3) {
      const std::string piece(size, static_cast<char>('a' + size % 26));
      stream << piece << '.';
      expected += piece + '.';
    }
    stream.flush();
  });
  CHECK(text == expected);
}
