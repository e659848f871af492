#!/usr/bin/env bash
# Builds the real Dockerfile on a local stand-in for its base (Debian, with Python 3.6 and the CPU's TensorFlow or
# with a bare Python 3.14) and runs the product through the image's entry point. It needs root, buildah and
# debootstrap, but no registry, Docker engine or GPU. Usage: test-image.sh PYTHON
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
python_home=$("$1" -c 'import sys; print(sys.base_prefix)')
bare=$("$1" -c 'import sys; print(sys.version_info >= (3, 14))')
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
installed() { buildah run "$1" sh -c "stat -c '%n %Y' $python_home/lib/*/site-packages/tensorflow-* $python_home/lib/*/site-packages/numpy-*"; }
if [ "$bare" = False ]; then
  buildah run "$base" python3 -m pip install --quiet pip==20.2.4
  # shellcheck disable=SC2046
  buildah run "$base" python3 -m pip install --quiet --no-cache-dir --prefer-binary \
    $(grep -E '^(tensorflow|numpy|protobuf).*python_version <' "$root/requirements.txt" | cut -d';' -f1)
  before=$(installed "$base")
fi
# Extra indexes, in both of the places that can set one. They are folders, so that no host is ever asked.
mkdir -p "$files"/indexes/{gone.ngc.nvidia.com,own-in-file,own-in-variable}
printf '[global]\nextra-index-url =\n  file:///indexes/gone.ngc.nvidia.com\n  file:///indexes/own-in-file\n' >"$files/etc/pip.conf"
buildah config --env "PIP_EXTRA_INDEX_URL=file:///indexes/own-in-variable file:///indexes/gone.ngc.nvidia.com" "$base"
buildah commit --quiet --rm "$base" stand-in

echo "== The image"
buildah bud --pull-never --build-arg BASE=localhost/stand-in --tag refnet "$root" >"$work/build.log" 2>&1 ||
  { cat "$work/build.log"; exit 1; }
indexes=$(grep 'Looking in indexes' "$work/build.log")
[[ $indexes != *nvidia* ]] || { echo "the build asked NVIDIA's index"; exit 1; }
[[ $indexes = *own-in-file* && $indexes = *own-in-variable* ]] || { echo "the build lost a user's index"; exit 1; }
container=$(buildah from --pull-never localhost/refnet)
if [ "$bare" = True ]; then
  buildah run "$container" python3 -m pip show --quiet nvidia-cublas-cu12
else
  [ "$(installed "$container")" = "$before" ] || { echo "the base's TensorFlow or numpy was replaced"; exit 1; }
fi
entry=$(buildah inspect --type image --format '{{index .OCIv1.Config.Entrypoint 0}}' localhost/refnet)

echo "== Train, stop as process 1, resume and decode, as another user, in a mounted folder"
data=$work/data
install -d -m 777 "$data"
chmod a+x "$work"
in_image() { buildah run --user 4321:4321 --volume "$data:/data" "$container" -- "$@"; }
for town in Zoë Åsa Noé Léa; do
  echo "{\"background\": \"$town keeps a café by the bridge.\", \"context\": \"Who?\", \"response\": \"$town keeps a café.\"}"
done >"$data/café.jsonl"
train=(--mode=train --data_path=café.jsonl --hidden_dim=8 --emb_dim=8)
# Process 1 gets only the signals that it handles. /proc is the outer one, so it gives the id to signal.
cat >"$data/stop.sh" <<'END'
unshare --pid --kill-child setpriv --reuid=4321 --regid=4321 --clear-groups \
  sh -c '[ $$ = 1 ] && read -r id _ </proc/self/stat && echo "$id" >id && exec "$@"' sh "$@" &
until [ -e log/refnet/validation.json ]; do kill -0 $! || exit 1; sleep 0.2; done
kill -TERM "$(cat id)"
timeout 60 tail --pid=$! -f /dev/null || kill -KILL "$(cat id)"
wait $!
[ $? = 143 ]
END
buildah run --cap-add CAP_SYS_ADMIN --volume "$data:/data" "$container" -- bash stop.sh "$entry" "${train[@]}" --max_steps=100000
in_image "$entry" "${train[@]}" --max_steps=40
in_image "$entry" --mode=decode --output_dir=résultats
grep -q café "$data/résultats/output.jsonl"
in_image python3 /opt/refnet/tests/golden_tiny.py
in_image python3 -c 'import cheroot.wsgi, huggingface_hub'
in_image sh -c 'mkdir -p ~/.cache/huggingface/hub'

echo "== The same with a pretrained encoder"
in_image "$entry" "${train[@]}" --exp_name=read --pretrained_encoder=/opt/refnet/tests/tiny_bert --max_steps=4
in_image "$entry" --mode=decode --exp_name=read --data_path=café.jsonl --output_dir=read
[ "$(grep -c confidence "$data/read/output.jsonl")" = 4 ]
echo "The image works."
