# For deploy/, and for the lab on macOS and Windows. BASE needs Python 3.11 or later, and pip.
ARG BASE=docker.io/library/python:3.11-slim
FROM $BASE
WORKDIR /opt/kubevet
# The pinned dependencies have a layer of their own, which outlasts a change to the source.
COPY requirements.txt ./
RUN grep -v '^-e' requirements.txt | pip install --no-cache-dir -r /dev/stdin
COPY pyproject.toml README.md environment.py ./
COPY kubevet kubevet
COPY features features
COPY steps steps
COPY templates templates
COPY deploy deploy
COPY examples examples
RUN pip install --no-cache-dir --no-deps .
USER 65534
ENV XDG_CACHE_HOME=/tmp/cache
WORKDIR /tmp
ENTRYPOINT ["kubevet"]
