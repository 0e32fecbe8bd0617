# From the repository's root: docker build -f packaging/Dockerfile -t stockgate .

FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
# The certificates are for Redis and MySQL over TLS.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin stockgate \
    && install -d -o stockgate -g stockgate -m 0700 /var/lib/stockgate
COPY --from=build /src/target/release/stockgate /usr/local/bin/stockgate

USER 10001:10001
# Loopback would be out of Nginx's reach.
ENV STOCKGATE_LISTEN=0.0.0.0:8080
VOLUME /var/lib/stockgate
EXPOSE 8080
ENTRYPOINT ["stockgate"]
CMD ["run"]
