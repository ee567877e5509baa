#!/usr/bin/env bash
# Checks the generated CUDA on a GPU, and times it beside PyTorch. It takes at most nine minutes.
#
# usage: gpu.sh GRADFUSE [--rehearse]
#
# It needs nvcc, compute-sanitizer, and a python3 with what bench/gpu.py needs. If unit-native lies
# beside GRADFUSE, that runs too. --rehearse runs all this on the host, with a small benchmark.
set -euo pipefail
gradfuse=$(realpath "$1")
cd "$(dirname "$0")/../.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export PYTHONPATH=$PWD/test/python XDG_CACHE_HOME=$scratch/cache
source scripts/checks/cuda_libraries.sh "$scratch/libraries"
sanitizer="compute-sanitizer --error-exitcode 9 --kernel-name kns=gf_ --tool"
if [ "${2:-}" = --rehearse ]; then
  export CUDACXX=$PWD/test/cuda/host-nvcc
  sanitizer="env -u"
else
  nvidia-smi -L
fi

# Runs the commands on standard input side by side, and prints the output of those that fail.
run_all() {
  xargs -d '\n' -P "$(nproc)" -I{} bash -c \
    'output=$(timeout 150 bash -c "$1" 2>&1) || { printf "FAILED: %s\n%s\n" "$1" "${output: -1500}"; exit 1; }' - {}
}

failed=0
units=${gradfuse%/*}/unit-native
{
  echo "python3 test/cuda/check_api.py '$gradfuse'"
  echo "python3 test/cuda/check_engine.py '$gradfuse'"
  echo "python3 test/models/check_entries.py '$gradfuse' --target=gpu --codegen=native --engine=native"
  if [ -x "$units" ]; then
    { "$units" '[cuda]' --list-test-names-only || true; } |
      sed "s/,/\\\\,/g; s|.*|GRADFUSE_TEST_CUDA=1 '$units' '&'|"
  fi
  for case in testdata/cases/*/; do
    for precision in fp32 bf16; do
      echo "python3 test/models/check_case.py '$gradfuse' $case --target=gpu --codegen=native --precision=$precision --engine=native"
    done
  done
} | run_all || failed=1
echo "Cases done after $SECONDS s."

# These are the builds of the cases above, and so come from the cache.
for case in gpt2 resnet unet; do
  "$gradfuse" compile testdata/cases/$case/model.onnx -o "$scratch/$case" --grad=all --target=gpu \
    --codegen=native --precision=bf16 --quiet 2>/dev/null
  for tool in memcheck racecheck synccheck; do
    echo "$sanitizer $tool '$gradfuse' run '$scratch/$case' --inputs testdata/cases/$case/inputs.safetensors"
  done
done | run_all || failed=1
echo "compute-sanitizer done after $SECONDS s."

timeout $((540 - SECONDS)) python3 scripts/bench/gpu.py "$gradfuse" "${@:2}" || failed=1
echo "Benchmark done after $SECONDS s."
exit $failed
