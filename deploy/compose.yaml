# One machine, with every published port on loopback. docs/operations.md says how to start it.
name: slicewright

x-slicewright: &slicewright
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  environment:
    SLICEWRIGHT_DATABASE_URL: postgresql://slicewright@postgres/slicewright
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    SLICEWRIGHT_HTTP_TOKEN: ${SLICEWRIGHT_HTTP_TOKEN:?set SLICEWRIGHT_HTTP_TOKEN to 16 or more characters}
    SLICEWRIGHT_PROFILE_PROCESSES: "2"  # Each has a connection, and the default is one for each core.
    SLICEWRIGHT_TEMPORAL_UI: http://127.0.0.1:8233
    TEMPORAL_ADDRESS: temporal:7233
    OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318

x-temporal-tools: &temporal-tools
  image: temporalio/admin-tools:1.30.1  # Keep this at the server's version, since it carries the server's schema.
  volumes: ["./temporal:/scripts:ro"]

services:
  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=200]  # docs/operations.md adds up who takes them.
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

  temporal-schema:
    <<: *temporal-tools
    command: [sh, /scripts/schema.sh]
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: slicewright
      SQL_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.30.1
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: slicewright
      POSTGRES_PWD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic-config.yaml
      # Each of the server's four services has its own pair of pools of these sizes.
      SQL_MAX_CONNS: "10"
      SQL_MAX_IDLE_CONNS: "10"
      SQL_VIS_MAX_CONNS: "4"
      SQL_VIS_MAX_IDLE_CONNS: "4"
    volumes: ["./temporal/dynamic-config.yaml:/etc/temporal/dynamic-config.yaml:ro"]
    ports: ["127.0.0.1:7233:7233"]
    depends_on:
      temporal-schema: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 2s
      retries: 60

  temporal-namespace:
    <<: *temporal-tools
    command: [sh, /scripts/namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: default
    depends_on:
      temporal: {condition: service_healthy}

  temporal-ui:
    image: temporalio/ui:2.34.0
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ["127.0.0.1:8233:8080"]
    depends_on:
      temporal: {condition: service_healthy}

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
      temporal-namespace: {condition: service_completed_successfully}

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
