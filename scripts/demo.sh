#!/usr/bin/env bash
# Installs what is missing, builds gradfuse, and compiles and runs a small BERT's training step.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

install_packages "${build_packages[@]}"
[ -f build/build.ninja ] || cmake -S . -B build -G Ninja -DCMAKE_UNITY_BUILD=ON -DGRADFUSE_TESTS=OFF
cmake --build build --target gradfuse-tool --parallel "$(nproc)"

case=testdata/cases/bert
set -x
build/bin/gradfuse compile $case/model.onnx -o out
build/bin/gradfuse run out --inputs $case/inputs.safetensors --outputs out/grads.safetensors
