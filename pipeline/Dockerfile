# The image of every pod of the pipeline. From the project's root:
#   docker build -f pipeline/Dockerfile -t re2-pipeline .
#   docker build -f pipeline/Dockerfile -t re2-pipeline:gpu --build-arg EXTRAS=pipeline,gpu .

# TFX's wheels are for x86-64 and need glibc 2.39, which Debian has from trixie on.
FROM --platform=linux/amd64 python:3.11-slim-trixie AS build
# For the engine, and for pyfarmhash, which has no wheel.
RUN apt-get update && apt-get install --yes --no-install-recommends g++
ARG EXTRAS=pipeline
ENV RE2_CACHE=/opt/re2/cache
WORKDIR /source
COPY . .
RUN pip install --no-cache-dir -c pipeline/re2_pipeline/environment/requirements.lock uv
RUN PYTHONPATH=.:pipeline python -m re2_pipeline.environment.venv \
    /opt/re2/venv /opt/re2/toolchain ".[${EXTRAS}]"
# Further WordPiece models to bake in, by name, with spaces between them.
ARG EMBEDDINGS=""
RUN /opt/re2/venv/bin/python -P -m re2_pipeline.environment.bake ${EMBEDDINGS} \
    && chmod -R a+rX /opt/re2/cache

FROM --platform=linux/amd64 python:3.11-slim-trixie
COPY --from=build /opt/re2 /opt/re2
RUN useradd --uid 1000 --create-home re2
# Beam's `boot` would otherwise make an environment of its own, which this user cannot write.
# The last two are how GKE and the NVIDIA runtime hand a GPU's driver to a container.
ENV PATH=/opt/re2/venv/bin:$PATH \
    RE2_CACHE=/opt/re2/cache \
    PYTHONUNBUFFERED=1 \
    RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1 \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
# By number, so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /home/re2
CMD ["re2", "--help"]
