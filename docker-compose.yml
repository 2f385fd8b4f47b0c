# A Temporal server on PostgreSQL, its UI and a slipway worker, in place of the embedded engine.
#
#   age-keygen -o ~/slipway.key                 # once; without it, no cluster's secrets can be read
#   export SLIPWAY_KEY="$(grep AGE-SECRET-KEY ~/slipway.key)"
#   docker compose up --detach --build
#   TEMPORAL_ADDRESS=127.0.0.1:7233 slipway create
#
# Temporal and its UI ask for no login here, so every user of this machine can reach them.
name: slipway

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      # The database has no published port.
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:-temporal}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it sets up its files, PostgreSQL answers on its socket and then restarts.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 2s
      retries: 60

  schema:
    image: &tools temporalio/admin-tools:1.32.1
    command: [sh, /deploy/schema.sh]
    environment:
      SQL_PASSWORD: *password
    volumes:
      - ./deploy:/deploy:ro
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.32.1
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /deploy/temporal.yaml
    volumes:
      - ./deploy:/deploy:ro
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 2s
      retries: 60
    depends_on:
      schema: {condition: service_completed_successfully}

  namespace:
    image: *tools
    command: [sh, /deploy/namespace.sh]
    environment:
      TEMPORAL_ADDRESS: &address temporal:7233
    volumes:
      - ./deploy:/deploy:ro
    depends_on:
      temporal: {condition: service_healthy}

  ui:
    image: temporalio/ui:2.55.0
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: *address
      TEMPORAL_DISABLE_NEWS_FETCH: "true"
    ports:
      - 127.0.0.1:8080:8080
    depends_on:
      temporal: {condition: service_healthy}

  worker:
    build:
      context: .
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: *address
      # Both come from your shell. The token is optional: it serves clusters that are started
      # with temporal or the UI and so bring none of their own.
      SLIPWAY_KEY:
      HCLOUD_TOKEN:
    volumes:
      - worker:/var/lib/slipway
    depends_on:
      namespace: {condition: service_completed_successfully}

volumes:
  postgres:
  worker:
