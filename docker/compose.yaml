services:
  poold:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: poold
    restart: unless-stopped
    ports:
      - "127.0.0.1:7433:7433"
      - "127.0.0.1:8433:8433"
    volumes:
      - state:/var/lib/poold
    # stop_grace (30s), kill_grace (10s), and time to store the results. Docker's own 10s is too short.
    stop_grace_period: 50s

volumes:
  state:
