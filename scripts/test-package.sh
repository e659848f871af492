#!/usr/bin/env bash
# Installs each source into a new environment, with plain pip and no compiler, and runs the demo's first
# epoch from another folder. Usage: test-package.sh PYTHON SOURCE...
set -euo pipefail
python=$1
shift
for source in "$@"; do
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  "$python" -m venv "$work/venv"
  CC=false CXX=false "$work/venv/bin/pip" install --quiet "$source"
  (cd "$work" && venv/bin/refnet --mode=demo --epoch_num=1)
  rm -rf "$work"
  echo "$source works."
done
