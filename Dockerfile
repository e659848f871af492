# For TensorFlow 2.22, and GPUs from Pascal to Hopper: --build-arg BASE=python:3.14-slim
# For TensorFlow 1.15 on Ampere to Hopper, or on several GPUs: --build-arg BASE=nvcr.io/nvidia/tensorflow:23.03-tf1-py3
ARG BASE=tensorflow/tensorflow:1.15.5-gpu-py3
FROM ${BASE}

# Without a UTF-8 locale, Python 3.6 fails on accents.
ENV LANG=C.UTF-8 LC_ALL=C.UTF-8 PYTHONUNBUFFERED=1
# Ampere and later GPUs would otherwise round the inputs of float32 products to 10 bits.
ENV NVIDIA_TF32_OVERRIDE=0

# An index to use in place of the base's.
ARG PIP_INDEX_URL

# NVIDIA's base names an extra index that is gone, and pip would retry it for every package. The variable overrides
# every pip.conf with the other extra indexes; it ends in a space because pip ignores an empty one.
# If the base has TensorFlow, that stays with its numpy and protobuf: they leave the requirements and become
# constraints. Otherwise TensorFlow is installed, with CUDA's libraries.
WORKDIR /opt/refnet
COPY requirements.txt requirements-cuda.txt requirements-serve.txt requirements-pretrained.txt ./
RUN python3 -m pip config list > /tmp/config.txt \
    && others=$(sed -nE "/^[^=]*extra-index-url=/ { s/^[^=]*=|'|\\\\[nt]/ /g; s/\S*\.ngc\.nvidia\.com\S*//g; p }" /tmp/config.txt) \
    && export PIP_EXTRA_INDEX_URL="$others " \
    && python3 -m pip install --no-cache-dir "pip==21.3.1; python_version < '3.7'" \
    && python3 -m pip list --format=freeze > /tmp/base.txt \
    && cat requirements*.txt > /tmp/added.txt && touch /tmp/kept.txt \
    && if grep -qi '^tensorflow' /tmp/base.txt; then \
        sed -i -E '/^(tensorflow|numpy|protobuf)/d' /tmp/added.txt \
        && grep -iE '^(tensorflow|numpy|protobuf)' /tmp/base.txt > /tmp/kept.txt; \
    fi \
    && python3 -m pip install --no-cache-dir --prefer-binary --requirement /tmp/added.txt --constraint /tmp/kept.txt \
    && rm /tmp/config.txt /tmp/added.txt /tmp/base.txt /tmp/kept.txt

COPY . .
RUN python3 -m pip install --no-cache-dir --no-index --no-build-isolation --no-deps . && chmod -R a+rX .

# A user named by --user has no home, and encoders are downloaded into one.
ENV HOME=/home/refnet
RUN install -d -m 1777 "$HOME"

# In this form the command is process 1, so `docker stop` reaches it.
WORKDIR /data
ENTRYPOINT ["refnet"]
CMD ["--help"]
