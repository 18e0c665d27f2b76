# docker build -t weightferry .                     a small image that converts
# docker build -t weightferry:cuda --target cuda .  with frameworks, to verify on a GPU
# .ci/image runs this file's own commands in a clean folder, since CI has no container engine.

FROM python:3.11-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev
COPY pyproject.toml setup.py MANIFEST.in README.md LICENSE /src/
COPY converter /src/converter
COPY mappings /src/mappings
COPY server /src/server
COPY weightferry /src/weightferry
RUN python3 -m venv /opt/weightferry && /opt/weightferry/bin/pip install -q --no-cache-dir '/src[server,orbax]'
RUN /opt/weightferry/bin/weightferry --version | grep 'kernel: C'

FROM python:3.11-slim AS service
RUN useradd --system --uid 10001 --create-home weightferry && install -d -o weightferry /data
COPY --from=build /opt/weightferry /opt/weightferry
ENV PATH=/opt/weightferry/bin:$PATH
# The service refuses to start on this address without WEIGHTFERRY_TOKENS or --allow-anonymous.
ENV WEIGHTFERRY_HOST=0.0.0.0
ENV WEIGHTFERRY_PORT=8000
ENV WEIGHTFERRY_DATA_DIR=/data
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK CMD python3 -c "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['WEIGHTFERRY_PORT']), timeout=5); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"
ENTRYPOINT ["weightferry"]
CMD ["serve"]

# The CUDA builds bring their libraries with them. The host needs only the driver and `--gpus all`.
FROM service AS cuda
ARG FRAMEWORKS="torch paddle tensorflow jax"
# The oldest driver among the hosts that are to run the image, since a build sees no GPU.
ARG DRIVER=580
USER root
ENV WEIGHTFERRY_ENVS=/opt/frameworks
RUN weightferry envs install $FRAMEWORKS --gpu --driver $DRIVER && rm -rf /root/.cache
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001

# The last stage is the default.
FROM service
