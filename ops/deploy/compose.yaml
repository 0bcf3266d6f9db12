# Threadsmith, Postgres and one model server for each GPU. docs/operations.md has the steps and the .env to write.
name: threadsmith

x-ollama: &ollama
  image: ollama/ollama:${OLLAMA_VERSION:-0.24.0}
  volumes:
    - models:/root/.ollama

x-gpu: &gpu
  <<: *ollama
  restart: unless-stopped
  environment:
    OLLAMA_NUM_PARALLEL: ${SLOTS:-2}
    # A server that starts would delete what another is still downloading.
    OLLAMA_NOPRUNE: 'true'
  healthcheck:
    test: [CMD, ollama, list]
    interval: 10s

services:
  server:
    build:
      context: ../..
      dockerfile: ops/deploy/Dockerfile
    restart: unless-stopped
    init: true
    # It knows its own leftovers by the machine's name.
    hostname: threadsmith
    # Longer than THREADSMITH_DRAIN_SECONDS and the 20 s that closing may take.
    stop_grace_period: 60s
    # Any other setting, such as PUBLIC_URL or Slack's tokens.
    env_file: .env
    environment:
      THREADSMITH_HOME: &home ${THREADSMITH_HOME:-/var/lib/threadsmith}
      DATABASE_URL: postgres://threadsmith:${POSTGRES_PASSWORD:?write one in .env}@postgres/threadsmith
      THREADSMITH_BACKENDS: http://gpu0:11434?slots=${SLOTS:-2},http://gpu1:11434?slots=${SLOTS:-2}
      THREADSMITH_MODEL: &model ${THREADSMITH_MODEL:-qwen3-coder:30b}
      THREADSMITH_EMBEDDING_MODEL: &embedding ${THREADSMITH_EMBEDDING_MODEL:-qwen3-embedding:0.6b}
      SANDBOX_DRIVER: docker
    ports:
      - 127.0.0.1:4600:4600
    volumes:
      # Sandboxes are containers of the host's engine, which must see the home folder at the same path.
      - { type: bind, source: *home, target: *home }
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
    group_add:
      - ${DOCKER_GID:?write the id of the docker group in .env}
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: pgvector/pgvector:0.8.1-pg18
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: threadsmith
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?write one in .env}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, on which it listens only once its first set-up is done.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=threadsmith]
      interval: 5s
      start_period: 60s

  # For each further card, add such a service and name it in THREADSMITH_BACKENDS. `nvidia-smi -L` lists their ids.
  gpu0:
    <<: *gpu
    deploy: { resources: { reservations: { devices: [{ driver: nvidia, device_ids: ['0'], capabilities: [gpu] }] } } }

  gpu1:
    <<: *gpu
    deploy: { resources: { reservations: { devices: [{ driver: nvidia, device_ids: ['1'], capabilities: [gpu] }] } } }

  # Threadsmith downloads nothing to an attached backend. This fills the volume that they share, and ends.
  pull:
    <<: *ollama
    environment:
      OLLAMA_HOST: http://gpu0:11434
      MODEL: *model
      EMBEDDING: *embedding
    entrypoint: [sh, -c, 'ollama pull "$$MODEL" && { [ "$$EMBEDDING" = none ] || ollama pull "$$EMBEDDING"; }']
    depends_on:
      gpu0: { condition: service_healthy }

volumes:
  postgres:
  models:
