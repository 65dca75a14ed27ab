# `re2 serve` on the engine, without TensorFlow. From the project's root:
#   docker build -f lite/Dockerfile -t re2-lite .
# It serves a pretrained model, or else the name or the mounted folder that follows the image's name.
FROM python:3.11-slim-trixie AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
WORKDIR /source
COPY . .
RUN python -m venv --without-pip /opt/re2 \
    && pip --python /opt/re2/bin/python install --no-cache-dir \
    -c pipeline/re2_pipeline/environment/requirements.lock ./lite

FROM python:3.11-slim-trixie
COPY --from=build /opt/re2 /opt/re2
RUN useradd --uid 1000 --create-home re2
ENV PATH=/opt/re2/bin:$PATH
USER 1000:1000
WORKDIR /home/re2
ENTRYPOINT ["re2", "serve", "--host", "0.0.0.0", "--rest-port", "8501"]
CMD ["rerank-en"]
