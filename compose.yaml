# `docker compose up` starts Kafka and the services, and replays generated traffic so that alerts appear.
# docs/deployment.md explains the profiles: `gpu` scores on a GPU, and `routers` adds a flow collector.
name: flowprism

x-flowprism: &flowprism
  build: .
  image: flowprism:local
  pull_policy: build
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  volumes:
    - data:/data
  environment:
    FLOWPRISM_KAFKA: kafka:9092
    FLOWPRISM_MODEL: ${FLOWPRISM_MODEL:-}
    NUMBA_CACHE_DIR: /data/.compiled # so that a restart need not compile again
    FLOWPRISM_METRICS_PORT: 9464
    FLOWPRISM_METRICS_HOST: 0.0.0.0 # of the container; the host publishes it on loopback only

x-service: &service
  <<: *flowprism
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    kafka: { condition: service_healthy }
    demo: { condition: service_completed_successfully }
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9464/health')"]
    interval: 15s
    start_period: 60s

services:
  kafka:
    image: apache/kafka:4.2.1
    restart: unless-stopped
    ports:
      - 127.0.0.1:${KAFKA_PORT:-9092}:9094
    environment:
      CLUSTER_ID: Zmxvd3ByaXNtLWxvY2FsIQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: SERVICES
      KAFKA_LISTENERS: SERVICES://:9092,CONTROLLER://localhost:9093,HOST://:9094
      KAFKA_ADVERTISED_LISTENERS: SERVICES://kafka:9092,HOST://127.0.0.1:${KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: SERVICES:PLAINTEXT,CONTROLLER:PLAINTEXT,HOST:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:9092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  # Generates traffic, once.
  demo:
    <<: *flowprism
    entrypoint: [sh, -c, "test -e demo-today.jsonl || flowprism demo --out /data"]

  intake:
    <<: *service
    command: [run, intake]
    ports: ["127.0.0.1:9464:9464"]

  window:
    <<: *service
    command: [run, window]
    ports: ["127.0.0.1:9465:9464"]

  score:
    <<: *service
    command: [run, score]
    ports: ["127.0.0.1:9466:9464"]

  score-gpu:
    <<: *service
    profiles: [gpu]
    command: [run, score, --device, cuda]
    ports: ["127.0.0.1:9467:9464"]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

  replay:
    <<: *flowprism
    command: [replay, demo-today.jsonl, --speed, "30"]
    depends_on:
      intake: { condition: service_healthy }

  alerts:
    <<: *flowprism
    restart: unless-stopped
    command: [alerts, --follow, --format, table]
    depends_on:
      intake: { condition: service_healthy }

  # Its token: docker compose exec console cat console-token
  console:
    <<: *flowprism
    restart: unless-stopped
    command: [console, --host, 0.0.0.0, --token-file, /data/console-token]
    ports: ["127.0.0.1:8470:8470"]
    depends_on:
      intake: { condition: service_healthy }

  goflow2:
    profiles: [routers]
    image: netsampler/goflow2:v2.2.6
    restart: unless-stopped
    user: "10001"
    read_only: true
    cap_drop: [ALL]
    command:
      - -listen=netflow://:2055,sflow://:6343
      - -format=json
      - -transport=kafka
      - -transport.kafka.brokers=kafka:9092
      - -transport.kafka.topic=flowprism.flows
      - -transport.kafka.flushfreq=1s
    ports:
      - ${ROUTER_FACING_ADDRESS:-127.0.0.1}:2055:2055/udp
      - ${ROUTER_FACING_ADDRESS:-127.0.0.1}:6343:6343/udp
    depends_on:
      intake: { condition: service_healthy }

volumes:
  data:
  kafka:
