# Two replicas of one model in PostgreSQL. See docs/replicas.md.
name: ripplerec

x-model: &model postgresql://ripplerec@database/ripplerec?model=shop

x-ripplerec: &ripplerec
  build: .
  environment:
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set it in .env}
    RIPPLEREC_TOKEN: ${RIPPLEREC_TOKEN:?Set it in .env}
  depends_on:
    database: { condition: service_healthy }

x-replica: &replica
  <<: *ripplerec
  command: [serve, *model, --host, 0.0.0.0]
  restart: unless-stopped
  stop_grace_period: 45s # It finishes the requests in hand, and writes the last served lists.

services:
  database:
    image: postgres:15
    environment:
      POSTGRES_USER: ripplerec
      POSTGRES_PASSWORD: *password
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that first sets the database up listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, ripplerec]
      interval: 5s
      retries: 12
    restart: unless-stopped

  replica-1:
    <<: *replica
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["cache-1:/cache"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8002:8000"]
    volumes: ["cache-2:/cache"]

  # It runs only when asked: docker compose run --rm fit
  fit:
    <<: *ripplerec
    profiles: [fit]
    command: [fit, /data/sales.csv, --items, /data/products.csv, --output, *model]
    volumes: ["./data:/data:ro"]
    healthcheck: { disable: true }

volumes:
  database:
  cache-1:
  cache-2:
