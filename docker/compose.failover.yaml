# A whole fleet: PostgreSQL, two servers that stand by for each other, and three nodes.
# docs/containers.md has the steps, which make the password and the nodes' two secrets.
name: poold-failover

x-server: &server
  image: poold
  environment:
    PGPASSWORD: ${DATABASE_PASSWORD:?write it into .env; see docs/containers.md}
  depends_on:
    postgres: { condition: service_healthy }
  # A standby is well too, though `poolctl health` exits with 1 there.
  healthcheck:
    test: ["CMD-SHELL", "poolctl health || [ $$? = 1 ]"]
    interval: 5s
  networks: [database, fleet]
  restart: unless-stopped
  # stop_grace (30s), kill_grace (10s), and time to store the results. Docker's own 10s is too short.
  stop_grace_period: 50s

services:
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: poold
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?write it into .env; see docs/containers.md}
    # Over TCP, which is closed while the image sets a new database up.
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=poold"]
      interval: 5s
    # Tasks cannot reach it, as the nodes are not on this network.
    networks: [database]
    volumes:
      - database:/var/lib/postgresql/data
    restart: unless-stopped

  server-1:
    <<: *server
    build:
      context: ..
      dockerfile: docker/Dockerfile
    hostname: server-1
    command: ["--store", "postgresql://poold@postgres/poold", "--advertise", "server-1:7433", "--no-work"]
    ports:
      - "127.0.0.1:7433:7433"

  server-2:
    <<: *server
    hostname: server-2
    command: ["--store", "postgresql://poold@postgres/poold", "--advertise", "server-2:7433", "--no-work"]
    ports:
      - "127.0.0.1:7443:7433"

  node:
    image: poold
    command: ["--join", "server-1:7433,server-2:7433"]
    depends_on: [server-1, server-2]
    networks: [fleet]
    secrets: [server.crt, node.token]
    deploy:
      replicas: 3
    restart: unless-stopped
    # As for the servers.
    stop_grace_period: 50s

networks:
  database:
    internal: true
  fleet:

secrets:
  server.crt:
    file: server.crt
  node.token:
    file: node.token

volumes:
  database:
