#!/usr/bin/env bash
# Installs what is missing, builds gradfuse and runs its tests. Arguments go to CMake.
# BUILD_DIR names another build tree.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh
build=${BUILD_DIR:-build}

install_packages "${build_packages[@]}" catch2 libdnnl-dev python3 xz-utils make git file dpkg-dev \
  libopenmpi-dev openmpi-bin iproute2
# Generated C is also built with Clang if that is there.
! command -v clang >/dev/null || install_packages libomp-dev
install_packages "$(llvm_tools_package)"
[ -f "$build/CMakeCache.txt" ] || set -- -G Ninja -DCMAKE_UNITY_BUILD=ON "$@"
cmake -S . -B "$build" -DGRADFUSE_TESTS=ON "$@"
cmake --build "$build" --parallel "$(nproc)"
ctest --test-dir "$build" --parallel "$(nproc)" --output-on-failure --no-tests=error
