# One machine, with every published port on loopback. docs/operations.md says how to start it.
name: slicewright

x-slicewright: &slicewright
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  environment:
    SLICEWRIGHT_DATABASE_URL: postgresql://slicewright@postgres/slicewright
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    SLICEWRIGHT_HTTP_TOKEN: ${SLICEWRIGHT_HTTP_TOKEN:?set SLICEWRIGHT_HTTP_TOKEN to 16 or more characters}
    SLICEWRIGHT_TEMPORAL_UI: http://127.0.0.1:8233
    TEMPORAL_ADDRESS: temporal:7233
    OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: slicewright
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, slicewright]
      interval: 2s
      retries: 60

  temporal:
    image: temporalio/auto-setup:1.29.1
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: slicewright
      POSTGRES_PWD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
      DEFAULT_NAMESPACE_RETENTION: 720h
    ports: ["127.0.0.1:7233:7233"]
    depends_on:
      postgres: {condition: service_healthy}

  temporal-ui:
    image: temporalio/ui:2.34.0
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ["127.0.0.1:8233:8080"]
    depends_on: [temporal]

  collector:
    image: otel/opentelemetry-collector:0.120.0
    restart: unless-stopped
    volumes: ["./otel-collector.yaml:/etc/otelcol/config.yaml:ro"]
    ports: ["127.0.0.1:4318:4318"]

  init:
    <<: *slicewright
    command: [init]  # Add --pod options here, before the first start.
    depends_on:
      postgres: {condition: service_healthy}

  worker:
    <<: *slicewright
    command: [worker, --health-port, "8235"]
    restart: unless-stopped
    deploy: {replicas: 2}
    stop_grace_period: 30s  # Above SLICEWRIGHT_DRAIN_SECONDS.
    depends_on:
      init: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8235/healthz')"]
      start_period: 60s

  api:
    <<: *slicewright
    command: [serve, --http-host, 0.0.0.0]
    restart: unless-stopped
    ports: ["127.0.0.1:8234:8234"]
    depends_on:
      init: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8234/healthz')"]
      start_period: 60s

volumes:
  postgres: {}
