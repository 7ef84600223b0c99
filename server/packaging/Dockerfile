# Untested: no image has been built from this file.
#
#   docker build -f server/packaging/Dockerfile -t wharf .
#   docker run -e WHARF_ROOT_PASSWORD -p 9030:9030 -p 8030:8030 -p 8040:8040 -v wharf:/var/lib/wharf wharf
FROM rust:1.95-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source/server --root /built && strip /built/bin/wharf

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --system --user-group wharf && install -d -o wharf -g wharf /var/lib/wharf /srv/wharf
COPY --from=build /built/bin/wharf /usr/bin/wharf
USER wharf
ENV WHARF_DATA_DIR=/var/lib/wharf WHARF_FILE_ROOT=/srv/wharf WHARF_BIND=0.0.0.0
VOLUME /var/lib/wharf
EXPOSE 9030 8030 8040
ENTRYPOINT ["wharf"]
CMD ["serve"]
