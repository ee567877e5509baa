// The name of a target, as graphs and files carry it. All else about it is its Backend's to say.
#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace gradfuse {

enum class TargetKind : std::uint8_t {
#define GRADFUSE_TARGET(kind, ...) kind,
#include "gradfuse/IR/Targets.def"
#undef GRADFUSE_TARGET
};

inline constexpr TargetKind defaultTarget{};

llvm::ArrayRef<TargetKind> allTargets();
std::string_view targetName(TargetKind target);
std::string_view describeTarget(TargetKind target);
/// AKG's name for the target.
std::string_view processName(TargetKind target);
/// Takes either name.
std::optional<TargetKind> parseTarget(std::string_view name);

/// Who builds the fused kernels: AKG, or gradfuse's own generator.
enum class Codegen : std::uint8_t { Akg, Native };

std::string_view codegenName(Codegen codegen);
std::optional<Codegen> parseCodegen(std::string_view name);

/// Who computes the products and convolutions of generated C.
enum class MathLibrary : std::uint8_t { Builtin, OneDnn };

/// As --library spells it.
std::string_view mathLibraryName(MathLibrary library);
std::optional<MathLibrary> parseMathLibrary(std::string_view name);

enum class Precision : std::uint8_t { Fp32, Mixed, Bf16 };

/// As --precision spells it.
std::string_view precisionName(Precision precision);
std::optional<Precision> parsePrecision(std::string_view name);

} // namespace gradfuse
