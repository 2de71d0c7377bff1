FROM python:3.12-slim

RUN useradd --system --uid 10001 --create-home flowprism && install --directory --owner flowprism /data

# Torch is by far the largest layer, so it comes before the source.
RUN pip install --no-cache-dir 'torch>=2.11'
COPY pyproject.toml README.md /source/
COPY model /source/model
COPY stream /source/stream
RUN pip install --no-cache-dir /source && rm -r /source

USER 10001
WORKDIR /data
ENTRYPOINT ["flowprism"]
CMD ["--help"]
