#!/usr/bin/env bash
# Installs what is missing, builds gradfuse, and compiles and runs a small BERT's training step.
# Arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

install_packages "${build_packages[@]}"
[ -f build/CMakeCache.txt ] || set -- -G Ninja -DCMAKE_UNITY_BUILD=ON -DGRADFUSE_TESTS=OFF "$@"
cmake -S . -B build "$@"
cmake --build build --target gradfuse-tool gradfuse --parallel "$(nproc)"

case=testdata/cases/bert
set -x
build/bin/gradfuse compile $case/model.onnx -o out
build/bin/gradfuse run out --inputs $case/inputs.safetensors --outputs out/grads.safetensors
