# Three nodes on one PostgreSQL, on ports 7400 to 7402. Not run: no Docker engine has started this file.
# docs/cluster.md says what to set.
services:
  postgres:
    image: pgvector/pgvector:pg17
    environment:
      POSTGRES_USER: reach
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, reach]
      interval: 2s
      retries: 30

  reach:
    build: .
    depends_on:
      postgres: { condition: service_healthy }
    deploy: { replicas: 3 }
    ports: ["127.0.0.1:7400-7402:7400"]
    env_file: [{ path: .env, required: false }]
    environment:
      STORE_URL: postgres://reach:${POSTGRES_PASSWORD:?}@postgres/reach
    volumes: ["${TOPOLOGY_FOLDER:?}:/home/reach/topology:ro"]
    working_dir: /home/reach/topology
    # Longer than any write's timeout, so that a node can see its writes through.
    stop_grace_period: 60s
    restart: unless-stopped

volumes:
  postgres:
