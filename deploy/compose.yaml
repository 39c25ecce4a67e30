# NOT RUN: no test builds or starts this. See docs/deploying.md.
# Set POSTGRES_PASSWORD, INTERLOCK_MASTER_KEY and PAY_TOKEN, then: docker compose up --build
name: interlock

x-interlock: &interlock
  build: ..
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  volumes: [".:/etc/interlock:ro"]
  stop_grace_period: 45s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9420/healthz')"]
    interval: 10s

x-store: &store
  INTERLOCK_STORE_URL: postgresql://interlock:${POSTGRES_PASSWORD:?}@postgres/interlock
  INTERLOCK_MASTER_KEY: ${INTERLOCK_MASTER_KEY:?}

services:
  gateway:
    <<: *interlock
    command: [serve]
    environment: *store
    # On this host only. Put the proxy that terminates TLS in front of it.
    ports: ["127.0.0.1:8420:8420"]
    networks: [front, store]
    depends_on:
      postgres: { condition: service_healthy }

  worker:
    <<: *interlock
    command: [worker]
    environment:
      <<: *store
      PAY_TOKEN: ${PAY_TOKEN:?} # only workers hold a target's credentials
    networks: [store, workflows, targets]
    deploy: { replicas: 2 }
    depends_on:
      postgres: { condition: service_healthy }
      temporal: { condition: service_healthy }

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: interlock
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["store:/var/lib/postgresql"]
    networks: [store]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, interlock]
      interval: 2s
      retries: 30

  # Temporal's dev server, in memory: if it restarts, the recovery sweep gives each unfinished
  # action a new workflow. For production, point [temporal] at a real cluster and drop this.
  temporal:
    image: temporalio/temporal:1.7.0
    command: [server, start-dev, --ip, 0.0.0.0, --headless]
    restart: unless-stopped
    environment: { TEMPORAL_VERSION_CHECK_DISABLED: "1" }
    networks: [workflows]
    healthcheck:
      test: [CMD, temporal, operator, cluster, health]
      interval: 2s
      retries: 30

networks:
  front: {}
  targets: {}
  store: { internal: true }
  workflows: { internal: true }

volumes:
  store: {}
