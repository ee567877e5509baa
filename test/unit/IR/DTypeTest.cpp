#include "gradfuse/IR/DType.h"
#include "Catch.h"

#include <cmath>

using namespace gradfuse;

TEST_CASE("16-bit floats have IEEE's values") {
  CHECK(widenFloat16(0x3c00) == 1);
  CHECK(widenFloat16(0xfbff) == -65504);
  CHECK(widenFloat16(0x0001) == 0x1p-24F);
  CHECK(widenFloat16(0x7c00) == HUGE_VALF);
  CHECK(widenBFloat16(0x4049) == 3.140625F);
  CHECK(roundToFloat16(65519.9) == 0x7bff);
  CHECK(roundToFloat16(65520) == 0x7c00);
  CHECK(roundToFloat16(-1e300) == 0xfc00);
  CHECK(roundToFloat16(-1e-300) == 0x8000);
  CHECK(std::isnan(widenFloat16(roundToFloat16(std::nan("")))));
  CHECK(std::isnan(widenBFloat16(roundToBFloat16(std::nan("")))));
}

TEST_CASE("between any two neighbours, rounding goes to the nearer, and a tie to the even one") {
  const auto wrongCount = [](float (*widen)(std::uint16_t), std::uint16_t (*round)(double),
                             std::uint16_t largest) {
    int wrong = 0;
    for (std::uint16_t low = 0; low < largest; ++low) {
      const double middle = (double{widen(low)} + widen(low + 1)) / 2;
      const bool right = round(widen(low)) == low && round(std::nextafter(middle, 0)) == low &&
                         round(middle) == low + low % 2 &&
                         round(std::nextafter(middle, HUGE_VAL)) == low + 1;
      wrong += right ? 0 : 1;
    }
    return wrong;
  };
  CHECK(wrongCount(widenFloat16, roundToFloat16, 0x7bff) == 0);
  CHECK(wrongCount(widenBFloat16, roundToBFloat16, 0x7f7f) == 0);
}

TEST_CASE("a type holds another only if no value is lost") {
  CHECK(holdsAllValuesOf(DType::Float32, DType::Float16));
  CHECK(holdsAllValuesOf(DType::Float32, DType::Int16));
  CHECK(holdsAllValuesOf(DType::Int16, DType::UInt8));
  CHECK(!holdsAllValuesOf(DType::Float32, DType::Int32));
  CHECK(!holdsAllValuesOf(DType::Float16, DType::BFloat16));
  CHECK(!holdsAllValuesOf(DType::UInt64, DType::Int8));
  CHECK(!holdsAllValuesOf(DType::Bool, DType::UInt8));
}
