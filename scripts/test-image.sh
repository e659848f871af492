#!/usr/bin/env bash
# Builds the real Dockerfile on a local stand-in for its base (Debian, Python 3.6, the CPU's TensorFlow)
# and runs the product through the image's entry point. It needs root, buildah and debootstrap, but no
# registry, Docker engine or GPU. Usage: test-image.sh PYTHON3.6
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
python_home=$("$1" -c 'import sys; print(sys.base_prefix)')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export BUILDAH_ISOLATION=chroot
buildah() { command buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs "$@"; }

echo "== The stand-in base"
base=$(buildah from scratch)
files=$(buildah mount "$base")
# shellcheck disable=SC1091
suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
debootstrap --variant=minbase --include=ca-certificates,libssl3,libffi8,libsqlite3-0,libreadline8 "$suite" "$files" >/dev/null
mkdir -p "$files$python_home"
cp -a "$python_home/." "$files$python_home"
chmod -R a+rX "$files$python_home"
folder=$python_home
while [ "$folder" != / ]; do chmod a+rx "$files$folder" && folder=$(dirname "$folder"); done
cp /etc/ssl/certs/ca-certificates.crt "$files/etc/ssl/certs/"
buildah config --env "PATH=$python_home/bin:/usr/sbin:/usr/bin" --env PIP_CERT=/etc/ssl/certs/ca-certificates.crt "$base"
buildah run "$base" python3 -m pip install --quiet pip==20.2.4
# shellcheck disable=SC2046
buildah run "$base" python3 -m pip install --quiet --no-cache-dir --prefer-binary \
  $(grep -E '^(tensorflow|numpy|protobuf)' "$root/requirements.txt" | cut -d';' -f1)
installed() { buildah run "$1" sh -c "stat -c '%n %Y' $python_home/lib/*/site-packages/tensorflow-* $python_home/lib/*/site-packages/numpy-*"; }
before=$(installed "$base")
buildah commit --quiet --rm "$base" stand-in

echo "== The image"
buildah bud --quiet --pull-never --build-arg BASE=localhost/stand-in --tag refnet "$root"
container=$(buildah from --pull-never localhost/refnet)
[ "$(installed "$container")" = "$before" ] || { echo "the base's TensorFlow or numpy was replaced"; exit 1; }
entry=$(buildah inspect --type image --format '{{index .OCIv1.Config.Entrypoint 0}}' localhost/refnet)

echo "== Train, stop, resume and decode, as another user, in a mounted folder"
data=$work/data
install -d -m 777 "$data"
chmod a+x "$work"
in_image() { buildah run --user 4321:4321 --volume "$data:/data" "$container" -- "$@"; }
for town in Zoë Åsa Noé Léa; do
  echo "{\"background\": \"$town keeps a café by the bridge.\", \"context\": \"Who?\", \"response\": \"$town keeps a café.\"}"
done >"$data/café.jsonl"
train=(--mode=train --data_path=café.jsonl --hidden_dim=8 --emb_dim=8)
# shellcheck disable=SC2016
in_image sh -c '"$@" --max_steps=100000 & until [ -e log/refnet/validation.json ] || ! kill -0 $!; do sleep 0.2; done
                kill -TERM $!; wait $!; [ $? = 143 ]' sh "$entry" "${train[@]}"
in_image "$entry" "${train[@]}" --max_steps=40
in_image "$entry" --mode=decode --output_dir=résultats
grep -q café "$data/résultats/output.jsonl"
in_image python3 /opt/refnet/tests/golden_tiny.py
echo "The image works."
