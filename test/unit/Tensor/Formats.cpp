#include "Catch.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/TextForm.h"
#include "gradfuse/Tensor/Convert.h"
#include "gradfuse/Tensor/Elements.h"
#include "gradfuse/Tensor/Safetensors.h"

#include <numeric>
#include <set>

using namespace gradfuse;

namespace {

Type typeNamed(const std::string &text) {
  const Graph graph = parseGraph("graph @g(%x: " + text + ") { return %x }");
  return graph.type(graph.parameters()[0].value);
}

/// A plain tensor of 1, 2, 3, ...
Tensor counting(const Type &type) {
  std::vector<std::int64_t> values(type.elements());
  std::iota(values.begin(), values.end(), 1);
  return tensorOf(type.plain(), values);
}

LiteralMap numpyBuffers() { return readSafetensors(GRADFUSE_TESTDATA "/eval/formats.safetensors"); }

} // namespace

TEST_CASE("every format has the buffer that NumPy builds, in elements of every width") {
  std::set<Format> covered;
  for (const auto &[name, buffer] : numpyBuffers()) {
    INFO(name);
    const Type type = typeNamed(name);
    covered.insert(type.layout.format);
    CHECK(deviceShape(type) == buffer.type().shape);
    for (const DType dtype : {DType::UInt8, DType::Int16, DType::Float32, DType::Int64}) {
      const Tensor plain = counting(type.with(dtype));
      const Tensor expected = convertDType(Tensor::of(buffer), dtype);
      CHECK(convertLayout(plain, type.layout).viewAs(expected.type()).literal() ==
            expected.literal());
      CHECK(convertLayout(expected.viewAs(type.with(dtype)), {}).literal() == plain.literal());
    }
  }
  CHECK(covered.size() == static_cast<std::size_t>(Format::FractalZnLstm));
}

TEST_CASE("the padded type holds the same buffer, with the elements in its corner") {
  for (const auto &[name, buffer] : numpyBuffers()) {
    INFO(name);
    const Type type = typeNamed(name);
    const Tensor padded = convertLayout(Tensor::of(buffer).viewAs(paddedType(type)), {});
    CHECK(fitToShape(padded, type.shape).literal() == counting(type).literal());
  }
  CHECK(paddedType(typeNamed("f16[2,3,18]{FRACTAL_NZ}")).shape == Shape{2, 16, 32});
  CHECK(paddedType(typeNamed("f16[19]{NC1HWC0}")).shape == Shape{32});
}

TEST_CASE("a conversion between blocked formats zeroes the padding") {
  const Type type = typeNamed("f32[1,3,1,1]{NC1HWC0}");
  const Tensor dirty = tensorOf(type, std::vector<double>(16, 7));
  std::vector<double> expected(256);
  expected[0] = expected[1] = expected[2] = 7;
  CHECK(valuesOf<double>(convertLayout(dirty, {Format::FracZ})) == expected);
}

TEST_CASE("an empty tensor converts") {
  const Tensor empty(Type{DType::Float32, {0, 3, 2, 2}});
  const Tensor blocked = convertLayout(empty, {Format::NC1HWC0});
  CHECK(blocked.size() == 0);
  CHECK(convertLayout(blocked, {}).type() == empty.type());
}

TEST_CASE("a literal is shared if it is aligned, and copied if not") {
  const Literal aligned = Literal::ofDoubles(DType::Float32, {2}, {1.5, -2});
  CHECK(Tensor::of(aligned).bytes() == aligned.bytes().data());
  const Bytes shifted(" " + std::string(aligned.bytes().view()));
  const Tensor copy = Tensor::of({DType::Float32, {2}, shifted.share(shifted.view().substr(1))});
  CHECK(reinterpret_cast<std::uintptr_t>(copy.bytes()) % alignof(float) == 0);
  CHECK(copy.literal() == aligned);
}

TEST_CASE("impossible tensors are refused") {
  CHECK_REFUSES(Tensor(Type{DType::Float32, {1 << 20, 1 << 20}}), "too large");
  CHECK_REFUSES(Tensor(Type{DType::Float32, {3}}).viewAs({DType::Float32, {4}}), "sizes differ");
}
