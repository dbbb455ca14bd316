# A team's server. Put config.toml and effector.lock in ./effector, and run
# `docker compose up` in this folder.
name: effector-serve

x-server: &server
  image: effector-serve
  build: ..
  read_only: true
  cap_drop: [ALL]
  security_opt:
    - no-new-privileges=true
    - seccomp=./seccomp.json
    - systempaths=unconfined # A sandbox mounts a /proc of its own.
    - apparmor=unconfined # Docker's profile forbids every mount.
  mem_limit: 4g
  pids_limit: 4096
  tmpfs: ["/tmp:size=1g,exec"]
  volumes:
    - ./effector:/config:ro
    - data:/data

services:
  sync:
    <<: *server
    command: [sync, --config=/config/config.toml]

  server:
    <<: *server
    command:
      - --config=/config/config.toml
      - --http=0.0.0.0:3000
      - --workspace=/data/workspace
      - --call-log=/dev/stdout
    depends_on:
      sync: { condition: service_completed_successfully }
    ports: ["127.0.0.1:3000:3000"]
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:3000/healthz"]
    stop_grace_period: 40s
    restart: unless-stopped

volumes:
  # Docker bounds the size of a local volume only on XFS with project quotas.
  # There, add: driver_opts: { size: 20g }
  data:
