#include "Data/Fit.h"

#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"
#include "gradfuse/Tensor/Convert.h"
#include "gradfuse/Tensor/Elements.h"

#include <llvm/ADT/STLExtras.h>

#include <array>
#include <cmath>

namespace gradfuse {
namespace {

/// A long double holds every integer of 64 bits.
bool dtypeHolds(DType dtype, long double value) {
  if (isFloat(dtype)) {
    std::array<char, sizeof(double)> element{};
    storeDouble(dtype, element.data(), static_cast<double>(value));
    return !std::isfinite(value) || std::isfinite(loadDouble(dtype, element.data()));
  }
  const bool isSigned = isInteger(dtype) && !isUnsigned(dtype);
  const int bits = dtype == DType::Bool ? 1 : 8 * static_cast<int>(byteWidth(dtype)) - isSigned;
  const long double end = std::ldexp(1.0L, bits);
  return value == std::trunc(value) && value < end && value >= (isSigned ? -end : 0);
}

/// The elements that a literal stores, which for a splat is one.
Tensor storedElements(const Literal &literal) {
  return Tensor::of(literal.isSplat() ? Literal(literal.type().dtype, {}, literal.bytes())
                                      : literal);
}

} // namespace

void requireValuesFit(const Literal &given, const Port &port) {
  const DType from = given.type().dtype, to = port.type.dtype;
  if (port.role != Role::Input && isFloat(from) != isFloat(to))
    fail("tensor {} must be {}, but is {}", quote(port.name), dtypeName(to), dtypeName(from));
  if (holdsAllValuesOf(to, from))
    return;
  const Tensor stored = storedElements(given);
  withWideType(from, [&]<class Wide>(Wide) {
    constexpr double largestHalf = 65504;
    std::array<Wide, chunkSize> chunk;
    for (std::int64_t done = 0; done < stored.size(); done += chunkSize) {
      const std::int64_t count = std::min(chunkSize, stored.size() - done);
      loadRun(stored, {done, 1, count}, chunk.data());
      for (std::int64_t i = 0; i < count; ++i) {
        const bool fitsEveryFloat = std::abs(static_cast<double>(chunk[i])) <= largestHalf;
        if (!(isFloat(to) && fitsEveryFloat) && !dtypeHolds(to, chunk[i]))
          fail("tensor {} must be {}, which cannot hold its element {}, the {} {}",
               quote(port.name), dtypeName(to), done + i, dtypeName(from), chunk[i]);
      }
    }
  });
}

Literal withDType(const Literal &given, DType dtype) {
  if (given.type().dtype == dtype)
    return given;
  return {dtype, given.type().shape, convertDType(storedElements(given), dtype).literal().bytes()};
}

Literal fitToPort(const Literal &given, const Port &port) {
  const Type &type = given.type();
  const auto isScalar = [](const Type &x) { return x.rank() <= 1 && x.elements() == 1; };
  if (type.shape != port.type.shape && !(isScalar(type) && isScalar(port.type)))
    fail("tensor {} must have the shape {}, but has {}", quote(port.name),
         toString(port.type.shape), toString(type.shape));
  requireValuesFit(given, port);
  return withDType(given, port.type.dtype).reshaped(port.type.shape);
}

std::optional<Literal> findInFile(const Port &port, const LiteralMap &tensors,
                                  const std::string &path) {
  const auto found = tensors.find(port.name);
  if (found == tensors.end())
    return std::nullopt;
  return withContext([&] { return path; }, [&] { return fitToPort(found->second, port); });
}

Literal withRowsOf(const Literal &given, const Port &port) {
  const auto longAxesOfRow = [](const Type &type) {
    Shape sizes(type.shape.begin() + 1, type.shape.end());
    llvm::erase_value(sizes, 1);
    return sizes;
  };
  if (given.type().rank() == 0 || port.type.rank() == 0 ||
      longAxesOfRow(given.type()) != longAxesOfRow(port.type))
    return given;
  Shape shape = port.type.shape;
  shape[0] = given.type().dim(0);
  return given.reshaped(shape);
}

} // namespace gradfuse
