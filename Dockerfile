ARG PYTHON_IMAGE=python:3.13-slim

FROM ${PYTHON_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# For a package mirror. As an argument of this stage alone, it stays out of the final image.
ARG PIP_INDEX_URL
WORKDIR /src
COPY requirements.lock ./
RUN python -m venv /opt/opcua2mqtt \
    && /opt/opcua2mqtt/bin/pip install --compile --require-hashes -r requirements.lock
COPY pyproject.toml README.md ./
COPY service service
RUN /opt/opcua2mqtt/bin/pip install --compile --no-deps . \
    && /opt/opcua2mqtt/bin/pip uninstall --yes pip

FROM ${PYTHON_IMAGE}
# The official images ship the standard library without bytecode, and on a read-only root Python cannot keep any.
RUN python -m compileall -q -x '/(test|tests|lib2to3|idlelib|site-packages)/' \
        "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && install -d -o 10001 -g 10001 -m 0700 /var/lib/opcua2mqtt
COPY --from=build /opt/opcua2mqtt /opt/opcua2mqtt
# /dev/shm is writable on a read-only root, and empty at each start.
ENV PATH=/opt/opcua2mqtt/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    OPCUA2MQTT_IN_CONTAINER=1 \
    HEALTHCHECK_FILE=/dev/shm/opcua2mqtt.address
USER 10001:10001
VOLUME /var/lib/opcua2mqtt
EXPOSE 9484
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["python", "-m", "opcua2mqtt.healthcheck"]
ENTRYPOINT ["opcua2mqtt"]
CMD ["run"]
