#!/usr/bin/env bash
# Rebuilds the modules here, with Zig 0.15.2 (conda-forge's zig), and with Debian's clang-22 and
# mlir-22-tools. The tests need none of them.
set -euo pipefail
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

zig build-obj saxpy.zig -target spirv64-opencl -mcpu baseline+int64 -fno-llvm -O ReleaseFast \
    -fstrip --cache-dir "$scratch" -femit-bin=zig.spv

finish='gpu.module(spirv.module(spirv-lower-abi-attrs,spirv-update-vce))'
mlir-opt-22 saxpy.mlir -p "builtin.module(convert-gpu-to-spirv{use-64bit-index},$finish)" |
    sed -n '/^    spirv.module/,/^    }/p' |
    mlir-translate-22 --no-implicit-module --serialize-spirv -o mlir.spv

clang-22 -x hip --offload=spirv64 --offload-device-only -nogpulib -nogpuinc -O2 -emit-llvm \
    -c reverse.hip -o "$scratch/hip.bc"
clang-22 --target=spirv64 -c "$scratch/hip.bc" -o hip.spv

clang-22 -fopenmp -fopenmp-targets=spirv64-intel --offload-device-only \
    -nogpulib -O0 -emit-llvm -c offload.c -o "$scratch/openmp.bc"
clang-22 --target=spirv64-intel -c "$scratch/openmp.bc" -o openmp.spv

spirvm cc --producer backend shapes.clcpp -o cxx.spv
