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
COPY docker/poold.toml docker/node.toml /etc/poold/

USER poold
WORKDIR /home/poold
ENV POOLD_ADDR=unix:/run/poold/poold.sock
VOLUME /var/lib/poold
EXPOSE 7433 8433
# A node has no socket to ask. `poolctl node list` says how it is.
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s \
  CMD grep -qz -e ^--join /proc/1/cmdline || poolctl health
# The keeper is PID 1: it reaps orphans and handles SIGTERM itself.
# It reads /etc/poold/poold.toml, or with --join node.toml.
ENTRYPOINT ["env", "XDG_CONFIG_HOME=/etc", "poold"]
