# Sourced by the other scripts: goes to the project's root, and enters a virtual environment with the tests' packages.

cd "$(dirname "${BASH_SOURCE[0]}")/.."

venv=${XDG_CACHE_HOME:-$HOME/.cache}/headrig/venv
if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
    python3 -c 'import sys; sys.version_info >= (3, 15) or sys.exit("the tests need Python 3.15 or later")'
    python3 -m venv --clear "$venv"
fi
export VIRTUAL_ENV=$venv PATH=$venv/bin:$PATH

requirements=()
while read -r list; do requirements+=(--requirement "$list"); done < <(find tests -name requirements.txt)
python -m pip install --quiet --disable-pip-version-check "${requirements[@]}"
