# For deploy/, and for the lab on macOS and Windows. This image has never been built or run.
FROM python:3.11-slim
WORKDIR /opt/kubevet
COPY pyproject.toml requirements.txt README.md environment.py ./
COPY kubevet kubevet
COPY features features
COPY steps steps
COPY templates templates
RUN pip install --no-cache-dir -r requirements.txt
USER 65534
ENV XDG_CACHE_HOME=/tmp/cache
WORKDIR /tmp
ENTRYPOINT ["kubevet"]
