#include "gradfuse/Tensor/Npy.h"

#include "Catch.h"

using namespace gradfuse;

namespace {

/// A file of version 1.
Literal parseWithHeader(const std::string &header, const std::string &data = "") {
  return parseNpy(Bytes(std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' +
                        header + data));
}

Literal parseArray(const std::string &dtype, const std::string &shape, const std::string &data) {
  return parseWithHeader("{'descr': " + dtype + ", 'fortran_order': False, 'shape': " + shape + "}",
                         data);
}

} // namespace

TEST_CASE("the .npy files that NumPy writes are read") {
  const auto read = [](const std::string &name) {
    return readNpy(GRADFUSE_TESTDATA "/eval/npy/" + name + ".npy");
  };
  const Ints values = axisRange(0, 24);
  CHECK(read("float32") == Literal::ofIntegers(DType::Float32, {2, 3, 4}, values));
  CHECK(read("big_endian") == Literal::ofIntegers(DType::Int64, {2, 3, 4}, values));
  CHECK(read("column_major") == Literal::ofIntegers(DType::Float16, {2, 3, 4}, values));
  CHECK(read("version3") == Literal::ofIntegers(DType::UInt8, {24}, values));
  CHECK(read("scalar") == Literal::ofIntegers(DType::Bool, {}, {1}));
  CHECK(read("empty").type() == Type{DType::Float64, {3, 0}});
}

TEST_CASE("a .npy header may be spelled as other writers do") {
  CHECK(parseWithHeader(R"({"shape":(2L,),"fortran_order":False,"descr":"u1"})", "AB").integers() ==
        Ints{65, 66});
}

TEST_CASE("damaged and foreign .npy files are refused") {
  CHECK_REFUSES(parseNpy(Bytes("")), "the file is empty");
  CHECK_REFUSES(parseNpy(Bytes("PK\3\4")), ".npz archive");
  CHECK_REFUSES(parseNpy(Bytes("\x93NUMPY\4\1")), "version 4");
  CHECK_REFUSES(parseNpy(Bytes("\x93NUMPY\1\1\1\1{")), "truncated");
  CHECK_REFUSES(parseWithHeader("{'descr': '<f4'}"), "lacks 'fortran_order'");
  CHECK_REFUSES(parseWithHeader("{'shape': (), 'shape': ()}"), "repeated key 'shape'");
  CHECK_REFUSES(parseArray("'|O'", "()", ""), "dtype '|O' is not supported");
  CHECK_REFUSES(parseArray("[('a', '<f4')]", "()", ""), "a record");
  CHECK_REFUSES(parseArray("'<f4'", "(2,)", "1234"), "takes 8 bytes, but the file has 4");
  CHECK_REFUSES(parseArray("'<f4'", "(x,)", ""), "expected a dim");
  CHECK_REFUSES(parseArray("'<f4'", "(-1,)", ""), "negative");
}
