# The command, its sandbox, and the programs that public skills start.
# The base must be Debian 12 or later. Any authority that it trusts is trusted
# for npm and PyPI too.
ARG BASE=docker.io/library/debian:bookworm-slim

FROM ${BASE} AS system
ENV NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt \
    SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt \
    DENO_TLS_CA_STORE=system \
    DENO_NO_UPDATE_CHECK=1
RUN apt-get update -q \
 && DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends \
      bubblewrap ca-certificates curl git tini util-linux \
      nodejs npm python3 python3-pip python3-venv \
      chromium libreoffice-calc libreoffice-impress libreoffice-writer poppler-utils \
      fonts-dejavu-core fonts-liberation fonts-noto-cjk fonts-noto-color-emoji \
 && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv /opt/uv \
 && /opt/uv/bin/pip install --no-cache-dir uv \
 && mv /opt/uv/bin/uv /opt/uv/bin/uvx /usr/local/bin/ \
 && npm install --prefix /opt/deno --cache /opt/deno/cache deno@2.9.6 \
 && cp /opt/deno/node_modules/@deno/linux-*/deno /usr/local/bin/ \
 && rm -rf /opt/uv /opt/deno

FROM system AS build
WORKDIR /source
COPY deno.json deno.lock main.ts mod.ts ./
COPY lib lib
COPY scripts scripts
RUN deno task install --root=/opt/effector-serve

FROM system
COPY --from=build /opt/effector-serve /opt/effector-serve
# Everything that lasts is in /data. Any user may write there, so that
# --user can be the owner of a mounted project.
RUN ln -s /opt/effector-serve/bin/effector-serve /usr/local/bin/ \
 && install -d -m 1777 /data
ENV HOME=/data
USER 1000:1000
WORKDIR /data
# tini reaps the processes that a sandbox leaves to the first one.
ENTRYPOINT ["tini", "--", "effector-serve"]
