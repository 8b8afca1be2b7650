#!/usr/bin/env bash
# Installs all that development needs, then runs the tests. Arguments go to pytest.
#
# Python packages and conda-forge's programs go into .venv. The OpenCL loader, and any program
# that no conda tool can supply, come from Debian's packages. Rerunning installs only what is missing.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=$PWD/.venv
export PATH=$venv/bin:$PATH

have() { for program; do command -v "$program" >/dev/null || return 1; done; }
fail() { echo "provision: $*" >&2; exit 1; }

conda=
for tool in micromamba mamba conda; do
    if have "$tool"; then conda=$tool && break; fi
done

# from_conda ENVIRONMENT "PACKAGE..." PROGRAM...
from_conda() {
    [ -n "$conda" ] || return 1
    local prefix=$venv/conda/$1 packages=$2
    shift 2
    rm -rf "$prefix"
    # shellcheck disable=SC2086
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge $packages || return 1
    for program; do ln -sf "$prefix/bin/$program" "$venv/bin/"; done
}

updated=
from_debian() {
    have apt-get || return 1
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    [ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
    [ -n "$updated" ] || "${apt[@]}" update || echo "provision: apt-get update failed" >&2
    updated=yes
    "${apt[@]}" install --yes --no-install-recommends "$@" >/dev/null
}

have_loader() { echo '#include <CL/cl.h>' | cc -E -x c - >/dev/null 2>&1 && have clinfo; }

if [ ! -x "$venv/bin/pip" ]; then
    rm -rf "$venv"
    "${PYTHON:-python3}" -m venv "$venv" || fail "Python 3.11 or later is needed, with venv"
fi

have_loader || from_debian gcc libc6-dev ocl-icd-opencl-dev clinfo ||
    fail "install a C compiler, clinfo, and an OpenCL loader with its headers"

have clang-22 || from_debian clang-22 || from_conda backend clang-22 clang-22 ||
    fail "install clang-22"

if ! have clang-19 llvm-spirv-19; then
    from_conda translator "clang-19 llvm-spirv-19" clang-19 llvm-spirv-19 ||
        from_debian clang-19 llvm-spirv-19 ||
        {
            echo "provision: no translator 19 without conda; tests that need it may fail with 15" >&2
            from_debian clang-15 llvm-spirv-15
        } ||
        fail "install clang-19 and llvm-spirv-19"
fi

# In an environment of their own, since the translator's would hold them at an old version.
spirv_tools=(spirv-as spirv-dis spirv-link spirv-opt spirv-val)
have "${spirv_tools[@]}" || from_conda spirv-tools spirv-tools "${spirv_tools[@]}" ||
    from_debian spirv-tools || fail "install spirv-tools"

"$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable ".[dev]"

# Hundreds of tests start spirvm, which takes three times as long without its bytecode.
unset PYTHONDONTWRITEBYTECODE

# The workers already fill the cores.
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
exec "$venv/bin/python" -m pytest -q -n auto "$@"
