#include "Evaluate.h"

#include "gradfuse/Eval/FoldBudget.h"

using namespace gradfuse;

TEST_CASE("constants fold up to the size limit") {
  const Literal x = Literal::ofIntegers(DType::Int64, {3}, {1, 2, 3});
  const Literal two = Literal::splat(DType::Int64, {}, 2);
  CHECK(foldConstants({Op::Mul}, {x, two}, 3).value()[0].integers() == Ints{2, 4, 6});
  CHECK_FALSE(foldConstants({Op::Mul}, {x, two}, 2));
  CHECK_FALSE(foldConstants({Op::Assign}, {x, x}, 3));
  CHECK_FALSE(foldConstants({Op::TransData}, {x}, 3));
}

TEST_CASE("splats stay splats at any size") {
  constexpr std::int64_t huge = std::int64_t{1} << 40;
  const Literal three = Literal::splat(DType::Float32, {huge}, 3);
  const Literal four = Literal::splat(DType::Float32, {huge}, 4);
  const Operation concat{Op::Concat, {{attr::axis, 0}}};
  CHECK(foldConstants({Op::Add}, {three, four}, 1).value()[0] ==
        Literal::splat(DType::Float32, {huge}, 7));
  CHECK(foldConstants(concat, {three, three}, 1).value()[0] ==
        Literal::splat(DType::Float32, {2 * huge}, 3));
  CHECK_FALSE(foldConstants(concat, {three, four}, 1));
  CHECK_FALSE(foldConstants({Op::ReduceSum, {{attr::axes, {0}}}}, {three}, 1));
}

TEST_CASE("a budget pays for bytes and reads, but small work is free") {
  const Literal ramp = Literal::ofIntegers(DType::Int64, {1000}, axisRange(0, 1000));
  const Literal pair = Literal::ofIntegers(DType::Int64, {2}, {1, 2});
  FoldBudget budget(18'000);
  CHECK(budget.fold({Op::Neg}, {ramp}, 1000).value()[0].integerAt(999) == -999);
  CHECK(budget.fold({Op::Neg}, {ramp}, 1000));
  CHECK_FALSE(budget.fold({Op::Neg}, {ramp}, 1000));
  budget.keep(ramp);
  CHECK(budget.isOverdrawn());
  CHECK(budget.fold({Op::Neg}, {pair}, 1000).value()[0].integers() == Ints{-1, -2});
}

TEST_CASE("a budget counts each reading of an element") {
  const Literal square = Literal::splat(DType::Float32, {20, 20}, 1);
  CHECK(FoldBudget(8000).fold({Op::MatMul}, {square, square}, 400).value()[0] ==
        Literal::splat(DType::Float32, {20, 20}, 20));
  CHECK_FALSE(FoldBudget(7999).fold({Op::MatMul}, {square, square}, 400));
}
