# A server and two nodes. docs/nodes.md says how to give the nodes their two secrets.
services:
  poold:
    extends: { file: compose.yaml, service: poold }
    command: ["--no-work"]

  node:
    image: poold
    command: ["--join", "poold:7433"]
    depends_on: [poold]
    secrets: [server.crt, node.token]
    deploy:
      replicas: 2
    restart: unless-stopped
    # As for the server.
    stop_grace_period: 50s

secrets:
  server.crt:
    file: server.crt
  node.token:
    file: node.token

volumes:
  state:
