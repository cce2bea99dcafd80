# A simulated PLC, Mosquitto and the bridge: `docker compose up`. See docs/deployment.md.

x-opcua2mqtt: &opcua2mqtt
  build:
    context: .
    args:
      PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.13-slim}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  plc:
    <<: *opcua2mqtt
    # A tag of its own: Compose builds services side by side, and two cannot write one tag at once.
    image: opcua2mqtt-simulator
    command: [simulate, --host, 0.0.0.0, --port, "4840"]
    ports: ["127.0.0.1:${PLC_PORT:-4840}:4840"]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 4840), 3)"]
      interval: 3s
      start_period: 60s

  broker:
    image: ${MOSQUITTO_IMAGE:-eclipse-mosquitto:2}
    ports: ["127.0.0.1:${MQTT_PORT:-1883}:1883"]
    volumes:
      - ./deploy/compose/mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
    healthcheck:
      test: [CMD, mosquitto_sub, -h, 127.0.0.1, -t, health, -E, -W, "3"]
      interval: 3s
      start_period: 30s

  bridge:
    <<: *opcua2mqtt
    image: opcua2mqtt
    environment:
      OPCUA2MQTT_CONFIG: /etc/opcua2mqtt/opcua2mqtt.yaml
      # The status page's password. Set your own before you point the bridge at a real PLC.
      OPCUA2MQTT_HTTP__TOKEN: ${STATUS_TOKEN:-demo}
    ports: ["127.0.0.1:${HTTP_PORT:-9484}:9484"]
    volumes:
      # The folder and not the file, so that the bridge sees an edit that replaces the file.
      - ./deploy/compose:/etc/opcua2mqtt:ro
      - state:/var/lib/opcua2mqtt
    depends_on:
      plc: {condition: service_healthy}
      broker: {condition: service_healthy}

volumes:
  state:

networks:
  default:
    name: opcua2mqtt
