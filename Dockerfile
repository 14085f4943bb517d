# Not run: no Docker engine has built this file.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home reach
COPY --from=build /source/target/release/reach /usr/local/bin/
USER reach
WORKDIR /home/reach
EXPOSE 7400
ENTRYPOINT ["reach"]
CMD ["serve", "--listen", "0.0.0.0:7400", "--json"]
