# One image for every role. From the repository's root:
#   docker build -f deploy/Dockerfile -t daskmlp:0.2.0 .
FROM python:3.11-slim-bookworm AS build
ARG EXTRAS=kubernetes,notebook,s3
ENV PIP_CONSTRAINT="/src/requirements.lock /src/deploy/image.lock" PIP_NO_CACHE_DIR=1
COPY . /src
WORKDIR /src
# The wheel is built in an environment of our own, so that the builder is locked too.
RUN python -m venv /opt/builder \
    && /opt/builder/bin/pip install hatchling \
    && /opt/builder/bin/hatchling build --target wheel
RUN python -m venv /opt/daskmlp \
    && /opt/daskmlp/bin/pip install "$(ls dist/*.whl)[$EXTRAS]" jupyterlab \
    && install -m 755 deploy/daskmlp_job.py /opt/daskmlp/bin/daskmlp-job

FROM python:3.11-slim-bookworm
RUN useradd --create-home --uid 1000 daskmlp
COPY --from=build /opt/daskmlp /opt/daskmlp
ENV PATH=/opt/daskmlp/bin:$PATH PYTHONUNBUFFERED=1
# A number, which Kubernetes can check against runAsNonRoot.
USER 1000:1000
WORKDIR /home/daskmlp
CMD ["daskmlp", "--help"]
