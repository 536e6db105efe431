# From the top of the checkout: docker build -f docker/Dockerfile -t poold .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY . .
RUN ./dev package

FROM ${BASE}
COPY --from=build /src/build/poold_*.deb /tmp/
RUN useradd --uid 7433 --user-group --create-home poold \
 && apt-get update \
 && apt-get install -y --no-install-recommends /tmp/poold_*.deb \
 && rm -rf /tmp/poold_*.deb /var/lib/apt/lists/* \
 && install -d -o poold -g poold -m 0700 /var/lib/poold /run/poold
COPY docker/poold.toml /etc/poold/poold.toml

USER poold
WORKDIR /home/poold
ENV POOLD_ADDR=unix:/run/poold/poold.sock
VOLUME /var/lib/poold
EXPOSE 7433
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s CMD ["poolctl", "health"]
# The keeper is PID 1: it reaps orphans and handles SIGTERM itself.
ENTRYPOINT ["poold", "--config", "/etc/poold/poold.toml"]
