#!/usr/bin/env bash
# Run Windows's own Python and wheels under Wine, with this checkout installed from its wheel:
#
#     scripts/on_windows.sh -m isobole demo -o demo
#     scripts/on_windows.sh -m pytest
#
# It needs micromamba, and Debian's wine, wine64 and binutils-mingw-w64-x86-64. The first run
# builds .wine, which takes a few minutes. Wine finds faults of paths, encodings and locks, but it
# is not Windows.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
home=$root/.wine
wine=/usr/lib/wine/wine64
export WINEPREFIX=$home/prefix WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b"
unset PYTHONPATH PYTHONDONTWRITEBYTECODE

install() {
    python3 -m pip install --quiet --upgrade --no-compile --target "$home/python/Lib/site-packages" \
        --platform win_amd64 --python-version 3.11 --only-binary=:all: "$@"
}

mkdir -p "$home"
rm -rf "$home/wheel"
python3 -m pip wheel --quiet --no-deps --wheel-dir "$home/wheel" "$root"
wheel=$(echo "$home"/wheel/*.whl)

if ! cmp --silent "$root/constraints.txt" "$home/constraints.txt"; then
    $wine winecfg -v win10
    rm -rf "$home/python"
    micromamba create --quiet --yes --prefix "$home/python" --platform win-64 \
        --channel conda-forge python=3.11
    # pip reads markers for this machine, so what only Windows needs is named here.
    install --constraint "$root/constraints.txt" "$wheel[test]" colorama tzdata
    # Wheels built with Rust need a library that Wine 8 lacks.
    printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' \
        >"$home/forwarder.def"
    x86_64-w64-mingw32-ld -shared -e 0 "$home/forwarder.def" \
        -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
    # Dask would wait for ever for Windows's clock to give one time twice, which Wine's never does.
    sed -i 's/^if WINDOWS and sys.version_info < (3, 13):/if False:/' \
        "$home/python/Lib/site-packages/distributed/metrics.py"
    cp "$root/constraints.txt" "$home/constraints.txt"
fi
install --no-deps "$wheel"

# Python needs pipes for its standard streams. Kernels are kept where a new wheel leaves them alone.
echo | NUMBA_CACHE_DIR="Z:$home/kernels" $wine "$home/python/python.exe" "$@" 2>&1 | cat
