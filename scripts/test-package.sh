#!/usr/bin/env bash
# Installs each source into a new environment, with plain pip and no compiler, and uses it from a folder whose own
# modules have the names of ours. Usage: test-package.sh PYTHON SOURCE...
set -euo pipefail
python=$1
shift
for source in "$@"; do
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  "$python" -m venv "$work/venv"
  CC=false CXX=false "$work/venv/bin/pip" install --quiet "$source"
  (
    cd "$work"
    claimed=$(sort venv/lib/*/site-packages/refnet-*-info/top_level.txt | xargs)
    [ "$claimed" = "attention_util refnet" ] || { echo "it claims the names $claimed"; exit 1; }
    for name in model data util settings corpus; do echo "raise ImportError('a user has $name.py')" >"$name.py"; done
    venv/bin/refnet --mode=demo --epoch_num=1
    venv/bin/python -c 'import attention_util, refnet; print(refnet.load("log/demo").respond("It is old.", "Is it?"))'
  )
  rm -rf "$work"
  echo "$source works."
done
