#!/usr/bin/env bash
# Makes a virtual environment with a Python that TensorFlow 1.15 runs on, and installs requirements in it.
# Usage: make-venv.sh FOLDER REQUIREMENTS [VERSION...]
set -euo pipefail
venv=$1 requirements=$2
shift 2
versions=("$@")
[ $# -gt 0 ] || versions=(3.7 3.6)
root=$(cd "$(dirname "$0")/.." && pwd)

installed_python() {
  for version in "${versions[@]}"; do
    for python in "python$version" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version".*/bin/python "$root/.python/$version/bin/python"; do
      if "$python" -c 'import ensurepip, ssl' 2>/dev/null; then
        echo "$python"
        return
      fi
    done
  done
}

fetch_python() {
  echo "Python ${versions[0]} is not installed, so conda-forge's goes into .python/" >&2
  python3 -m venv "$root/.python/installer"
  "$root/.python/installer/bin/pip" install --quiet --only-binary :all: 'py-rattler<0.31'
  "$root/.python/installer/bin/python" "$root/scripts/fetch_python.py" "${versions[0]}" "$root/.python/${versions[0]}"
}

if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
  [ -n "$(installed_python)" ] || fetch_python
  "$(installed_python)" -m venv "$venv"
fi
echo "Installing $requirements into $venv" >&2
# The pip that comes with these Pythons can be too old to see some wheels, or to resolve versions.
"$venv/bin/python" -m pip install --quiet 'pip==21.3.1; python_version < "3.7"' 'pip==24.0; python_version >= "3.7"'
"$venv/bin/python" -m pip install --quiet --prefer-binary --requirement "$requirements"
