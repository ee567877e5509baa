#!/usr/bin/env bash
# Installs MindSpore's wheel, and has its AKG and its operators judge a sample of what gradfuse writes.
# usage: mindspore.sh GRADFUSE [KERNELS_FOR_EACH_PROCESS [SEED]]
set -euo pipefail
gradfuse=$(realpath "$1")
cd "$(dirname "$0")/../.."
source scripts/packages.sh
work=build-mindspore

install_packages python3-venv g++
python3 -m venv $work/python
$work/python/bin/pip install --quiet --disable-pip-version-check mindspore==2.7.1 decorator

rm -rf $work/folders
for case in bert gpt2 lstm mobilenet_v2 unet; do
  for target in ascend gpu cpu; do
    "$gradfuse" compile testdata/cases/$case/model.onnx -o $work/folders/$case-$target --quiet \
      --target=$target --codegen=akg --loss=mse --optimizer=adam --dump-ir=none
  done
done
$work/python/bin/python -B scripts/checks/akg_build.py $work/folders --jobs "$(nproc)" --skip-nvcc \
  --sample "${2:-16}" --seed "${3:-0}"
$work/python/bin/python -B scripts/checks/mindspore_calls.py "$gradfuse" '^(five steps of adam|lenet|dropout mask)$'
