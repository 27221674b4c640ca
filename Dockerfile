FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --profile shipped --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /var/lib/sluza --create-home sluza
COPY --from=build /source/target/shipped/sluza /usr/local/bin/sluza
USER 10001
WORKDIR /var/lib/sluza
VOLUME /var/lib/sluza
EXPOSE 8400
ENTRYPOINT ["sluza", "--config", "/etc/sluza/sluza.toml"]
CMD ["serve", "--listen", "0.0.0.0:8400"]
