#!/usr/bin/env bash
# Builds .venv from requirements.lock, first finding or installing Python 3.10.
# Anything that it has to fetch for that goes into .tools. Set PYTHON to choose the interpreter.
# `install.sh --find 3.14` only finds or installs that version, and prints its path.
set -euo pipefail
cd "$(dirname "$0")"
tools="$PWD/.tools"
export UV_NATIVE_TLS=1 UV_NO_CONFIG=1  # Trust the system's certificates, as pip and curl do.

version=3.10
[ "${1:-}" != --find ] || version=$2

fail() { echo "error: $*" >&2; exit 1; }

# Reverb links against libpython, so Python 3.10 must come with the shared library.
usable() {
    "$1" - "$version" 2>/dev/null <<'PY'
import ctypes, os, sys, sysconfig
assert "%d.%d" % sys.version_info[:2] == sys.argv[1]
if sys.argv[1] != "3.10":
    sys.exit()
name = "libpython3.10.so.1.0"
folders = sysconfig.get_config_var("LIBDIR") or "", sys.base_prefix + "/lib"
paths = [os.path.join(folder, name) for folder in folders]
ctypes.CDLL(next(filter(os.path.exists, paths), name))
PY
}

find_python() {
    local candidate
    for candidate in "python$version" python3 \
        "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version"*/bin/python \
        "$tools"/conda*/bin/"python$version" "$tools"/python/*/bin/"python$version"; do
        if usable "$candidate"; then
            "$candidate" -c 'import sys; print(sys.executable)'
            return
        fi
    done
    return 1
}

install_python() {
    echo "Installing Python $version into .tools"
    UV_PYTHON_INSTALL_DIR="$tools/python" uv python install --no-bin "$version" && return
    local conda
    for conda in micromamba mamba conda; do
        if command -v "$conda" >/dev/null; then
            "$conda" create --quiet --yes --prefix "$tools/conda-$version" \
                --override-channels --channel conda-forge "python=$version" && return
        fi
    done
    return 1
}

install_uv() {
    echo "Installing uv into .tools"
    python3 -m pip install --quiet --target "$tools/uv" uv 2>/dev/null && return
    curl --fail --location --silent --show-error https://astral.sh/uv/install.sh |
        UV_UNMANAGED_INSTALL="$tools/uv/bin" sh
}

[ "${1:-}" = --find ] || [ "$(uname -sm)" = "Linux x86_64" ] ||
    fail "Launchpad and Reverb run only on x86-64 Linux. Here, \`pip install .\` gives the core."
export PATH="$tools/uv/bin:$PATH"
command -v uv >/dev/null || install_uv >&2 ||
    fail "Could not install uv. Install pip or curl, or uv itself, and try again."

if [ "${1:-}" = --find ]; then
    find_python || { install_python >&2 && find_python; } ||
        fail "Could not install Python $version. Put python$version on the PATH."
    exit
fi

if [ -n "${PYTHON:-}" ]; then
    usable "$PYTHON" || fail "PYTHON=$PYTHON is not Python 3.10 with a shared libpython."
    python=$PYTHON
elif ! python=$(find_python); then
    install_python && python=$(find_python) ||
        fail "Could not install Python 3.10. Install it with its shared library, and set PYTHON."
fi

echo "Building .venv with $python"
usable .venv/bin/python || uv venv --quiet --clear --seed --python "$python" .venv
# Compiled now, or every node of the first run would compile TensorFlow at once.
uv pip install --quiet --python .venv --compile-bytecode --requirement requirements.lock
uv pip install --quiet --python .venv --no-deps --no-build-isolation --editable .
.venv/bin/python -m compileall -q acme_explore
touch .venv/.installed
