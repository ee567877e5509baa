// Index maps against positions that are worked out one by one.
#include "Lower/IndexMap.h"
#include "Catch.h"

#include <algorithm>

using namespace gradfuse;
using fusion::IndexMap;

static std::int64_t positionUnder(const IndexMap &map, std::int64_t position) {
  std::int64_t result = 0;
  for (const IndexMap::Run &run : map.runs())
    result = result * run.size + position / run.stride % run.size;
  return result;
}

/// Every ordered choice of axes, of every way to write 24 as three factors.
static std::vector<IndexMap> mapsOver24(bool bijective) {
  std::vector<IndexMap> maps;
  for (const Shape &shape : {Shape{2, 3, 4}, Shape{4, 3, 2}, Shape{2, 2, 6}, Shape{1, 6, 4}}) {
    Ints axes{0, 1, 2};
    do {
      for (std::size_t count = bijective ? 3 : 0; count <= 3; ++count)
        maps.push_back(IndexMap::ofAxes(shape, IntsRef(axes).take_front(count)));
    } while (std::next_permutation(axes.begin(), axes.end()));
  }
  return maps;
}

TEST_CASE("a broadcast operand repeats along the axes that it lacks") {
  const IndexMap map = IndexMap::ofBroadcast({2, 3, 4}, {3, 1});
  for (std::int64_t position = 0; position < 24; ++position)
    CHECK(positionUnder(map, position) == position / 4 % 3);
}

TEST_CASE("reshapes do not tell maps apart") {
  CHECK(IndexMap::ofBroadcast({2, 3, 4}, {2, 3, 1}) == IndexMap::ofBroadcast({6, 2, 2}, {6, 1, 1}));
  CHECK(IndexMap::ofBroadcast({4, 4}, {4, 1}) != IndexMap::ofBroadcast({4, 4}, {1, 4}));
}

TEST_CASE("a composed map is one map after the other") {
  int composed = 0;
  int wrong = 0;
  for (const IndexMap &first : mapsOver24(true))
    for (const IndexMap &second : mapsOver24(false))
      if (const std::optional<IndexMap> both = first.then(second)) {
        ++composed;
        for (std::int64_t position = 0; position < 24; ++position)
          if (positionUnder(*both, position) !=
              positionUnder(second, positionUnder(first, position)))
            ++wrong;
      }
  CHECK(wrong == 0);
  CHECK(composed > 1000);
  CHECK_FALSE(IndexMap::ofAxes({4, 6}, {1, 0}).then(IndexMap::ofAxes({4, 6}, {1})));
}

TEST_CASE("a map and its inverse give the identity") {
  for (const IndexMap &map : mapsOver24(true))
    CHECK(map.then(map.inverse()) == IndexMap::identity(24));
}
