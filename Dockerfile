# For GPUs from Ampere to Hopper, or several at once: --build-arg BASE=nvcr.io/nvidia/tensorflow:23.03-tf1-py3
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
# The base's TensorFlow, numpy and protobuf stay: they leave the requirements and become constraints.
WORKDIR /opt/refnet
COPY requirements.txt requirements-serve.txt requirements-pretrained.txt ./
RUN python3 -m pip config list > /tmp/config.txt \
    && others=$(sed -nE "/^[^=]*extra-index-url=/ { s/^[^=]*=|'|\\\\[nt]/ /g; s/\S*\.ngc\.nvidia\.com\S*//g; p }" /tmp/config.txt) \
    && export PIP_EXTRA_INDEX_URL="$others " \
    && python3 -m pip install --no-cache-dir "pip==21.3.1; python_version < '3.7'" \
    && sed -E '/^(tensorflow|numpy|protobuf)/d' requirements*.txt > /tmp/added.txt \
    && python3 -m pip list --format=freeze > /tmp/base.txt \
    && grep -iE '^(tensorflow|numpy|protobuf)' /tmp/base.txt > /tmp/kept.txt \
    && python3 -m pip install --no-cache-dir --prefer-binary --requirement /tmp/added.txt --constraint /tmp/kept.txt \
    && rm /tmp/config.txt /tmp/added.txt /tmp/base.txt /tmp/kept.txt

COPY . .
RUN python3 -m pip install --no-cache-dir --no-index --no-build-isolation --no-deps . && chmod -R a+rX .

# In this form the command is process 1, so `docker stop` reaches it.
WORKDIR /data
ENTRYPOINT ["refnet"]
CMD ["--help"]
