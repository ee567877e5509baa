#!/usr/bin/env bash
# Checks the format of all C++ and runs clang-tidy on it; ruff on all Python, and mypy on scripts.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/packages.sh
build=build-lint

install_packages "${build_packages[@]}" catch2 clang-format clang-tidy python3-venv
install_packages "$(llvm_tools_package)"
find include lib test tools \( -name '*.h' -o -name '*.cpp' \) -exec clang-format --dry-run --Werror {} +

python3 -m venv $build/python
$build/python/bin/pip install --quiet --disable-pip-version-check -r scripts/lint-requirements.txt
$build/python/bin/ruff check examples scripts test
$build/python/bin/ruff format --check examples scripts test
$build/python/bin/mypy scripts

# A library at a time, as one unity file: clang-tidy spends most of its time in system headers.
cmake -S . -B $build -G Ninja -DCMAKE_UNITY_BUILD=ON -DGRADFUSE_TESTS=ON >/dev/null
sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' $build/compile_commands.json |
  xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy -p $build --quiet --config-file=.clang-tidy \
    --checks=-bugprone-suspicious-include
echo "Format and lint checks passed."
