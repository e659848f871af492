#!/usr/bin/env bash
# Makes a virtual environment with the first of the Python versions that is installed, else fetches the first, and
# installs requirements in it. Usage: make-venv.sh FOLDER REQUIREMENTS VERSION...
set -euo pipefail
venv=$1 requirements=$2
shift 2
versions=("$@")
root=$(cd "$(dirname "$0")/.." && pwd)

# Prints the real path of the first command that works. Each is tried outside the clone first, because inside it
# pyenv obeys .python-version, and fails if it does not have that version.
first_python() {
  for python in "$@"; do
    for folder in / "$root"; do
      (cd "$folder" && "$python" -c 'import ensurepip, ssl, sys; print(sys.executable)' 2>/dev/null) && return
    done
  done
  return 1
}

installed_python() {
  for version in "${versions[@]}"; do
    first_python "python$version" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version".*/bin/python \
      "$root/.python/$version/bin/python" && return
  done
  return 1
}

fetch_python() {
  local folder=$root/.python/${versions[0]} python
  echo "Python ${versions[0]} is not installed, so conda-forge's goes into .python/" >&2
  python=$(first_python python3) || { echo "Fetching it needs a python3 that has the venv module." >&2 && exit 1; }
  "$python" -m venv "$folder-installer"
  "$folder-installer/bin/pip" install --quiet --only-binary :all: 'py-rattler<0.31'
  "$folder-installer/bin/python" "$root/scripts/fetch_python.py" "${versions[0]}" "$folder"
  rm -r "$folder-installer"
}

if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
  installed_python >/dev/null || fetch_python
  "$(installed_python)" -m venv "$venv"
fi
echo "Installing $requirements into $venv" >&2
# The pip that comes with the older Pythons can be too old to see some wheels, or to resolve versions.
"$venv/bin/python" -m pip install --quiet 'pip==21.3.1; python_version < "3.7"' 'pip>=24.0; python_version >= "3.7"'
# Python compiles the few modules that are used when it first imports them.
"$venv/bin/python" -m pip install --quiet --prefer-binary --no-compile --requirement "$requirements"
