#include "gradfuse/Support/Text.h"
#include "Catch.h"

using namespace gradfuse;

TEST_CASE("globs know only * and ?") {
  CHECK(matchesGlob("*.weight", "layer.0.weight"));
  CHECK(matchesGlob("a*b*c", "abxbcc"));
  CHECK(matchesGlob("w[0]", "w[0]"));
  CHECK(matchesGlob("?ес", "вес"));
  CHECK(matchesGlob("**", ""));
  CHECK(!matchesGlob("w[0]", "w0"));
  CHECK(!matchesGlob("layer.?", "layer.10"));
  CHECK(!matchesGlob("weight", "fc.weight"));
}

TEST_CASE("a name cannot put control characters into a message") {
  CHECK(quote("a\x1b[2J\n") == "'a\\x1b[2J\\x0a'");
}

TEST_CASE("the stable hash is FNV-1a, by its published test vectors") {
  CHECK(stableHash("a") == 0xaf63dc4c8601ec8c);
  CHECK(stableHash("foobar") == 0x85944171f73967e8);
}

TEST_CASE("a message about a long list keeps its start and its advice") {
  CHECK_REFUSES(fail("the shape {}; shorten it", std::string(1 << 20, '1')), "1 ... 1");
  CHECK_REFUSES(fail("the shape {}; shorten it", std::string(1 << 20, '1')), "1; shorten it");
}
