#!/usr/bin/env bash
# Runs the tests with Clang's address and undefined-behaviour sanitizers.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh

install_packages clang libclang-rt-dev
# LeakSanitizer 14 misreads the thread-local storage of oneDNN, which is loaded late, and crashes.
export ASAN_OPTIONS=intercept_tls_get_addr=0
BUILD_DIR=build-sanitize scripts/test.sh -DGRADFUSE_WERROR=ON -DGRADFUSE_SANITIZE=ON \
  -DCMAKE_BUILD_TYPE=Sanitize -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++
