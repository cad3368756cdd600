# The server and the commands, for a model in PostgreSQL. See docs/replicas.md.
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.txt README.md LICENSE ./
COPY src src
# requirements.txt pins every version.
# hadolint ignore=DL3013
RUN python -m venv /opt/ripplerec \
    && /opt/ripplerec/bin/pip install --no-cache-dir -c requirements.txt ".[serve,postgresql]"

FROM python:3.11-slim
COPY --from=build /opt/ripplerec /opt/ripplerec
RUN useradd --uid 10001 ripplerec && install -d -m 700 -o ripplerec /cache
USER 10001
# With a volume at /cache, a restart fetches no arrays, compiles nothing and needs no database.
ENV PATH=/opt/ripplerec/bin:$PATH XDG_CACHE_HOME=/cache NUMBA_CACHE_DIR=/cache/numba
EXPOSE 8000
HEALTHCHECK --start-period=2m \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["ripplerec"]
CMD ["--help"]
