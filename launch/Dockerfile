# From the repository's root: docker build -f launch/Dockerfile --build-arg EXTRA=cuda .
FROM python:3.10-slim-bookworm

# MuJoCo's cameras draw without a display: by OSMesa on the CPU, or with MUJOCO_GL=egl on a GPU.
RUN apt-get update && apt-get install --yes --no-install-recommends libegl1 libgl1 libosmesa6 \
    && rm -rf /var/lib/apt/lists/*
ENV MUJOCO_GL=osmesa

# `cuda`, `tpu`, or nothing for CPUs. One image serves every host of a run.
ARG EXTRA=
COPY setup.py pyproject.toml README.md NOTICE requirements.lock /source/
COPY configs /source/configs
COPY acme_explore /source/acme_explore
RUN pip install --no-cache-dir --constraint /source/requirements.lock \
    "/source[mep,onnx,tensorboard,zarr${EXTRA:+,$EXTRA}]"

ENV LD_LIBRARY_PATH=/usr/local/lib:/usr/local/nvidia/lib64
WORKDIR /data
ENTRYPOINT ["acme-explore"]
