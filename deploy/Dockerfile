# From the repository's root: docker build -f deploy/Dockerfile -t oarlock .

# Any base with glibc and Python 3.11 or later, with venv.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS requirements
COPY pyproject.toml /
RUN python3 -c "import tomllib; \
print(*tomllib.load(open('/pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
    > /requirements.txt

# A stage of their own, so that a change to the code reuses their layer.
FROM ${BASE} AS dependencies
COPY --from=requirements /requirements.txt /tmp/
COPY constraints.txt /tmp/
RUN python3 -m venv /opt/oarlock \
    && /opt/oarlock/bin/pip install --no-cache-dir --only-binary :all: \
        --requirement /tmp/requirements.txt --constraint /tmp/constraints.txt \
    && rm /tmp/*.txt

FROM dependencies
LABEL org.opencontainers.image.title="Oarlock" org.opencontainers.image.licenses="Apache-2.0"
# Copied, not mounted: buildah would reuse this layer whatever a mount held.
COPY . /tmp/source
RUN /opt/oarlock/bin/pip install --no-cache-dir --no-deps /tmp/source && rm -r /tmp/source
ENV PATH=/opt/oarlock/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["oarlock"]
