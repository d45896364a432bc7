# From the repository's root: docker build -f docker/Dockerfile --target cpu -t microdet:cpu .
# The targets are cpu, cuda and train. CUDA comes from pip, so it is the version that onnxruntime-gpu asks for.

FROM python:3.11-slim-bookworm AS wheel
WORKDIR /source
COPY . .
RUN pip wheel --no-deps --wheel-dir /wheel .

FROM python:3.11-slim-bookworm AS cpu
# Most USB3 Vision producers load libusb.
RUN apt-get update && apt-get install -y --no-install-recommends libusb-1.0-0 && rm -r /var/lib/apt/lists/*
RUN useradd --uid 1000 --create-home microdet && install -d -o microdet /workspace
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-cache-dir /wheel/*.whl
USER microdet
WORKDIR /workspace
ENV MICRODET_WORKSPACE=/workspace MICRODET_HOST=0.0.0.0 MICRODET_PORT=8000
EXPOSE 8000
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import httpx, os; httpx.get(httpx.URL('http:/healthz', host=os.environ['MICRODET_HOST'], port=int(os.environ['MICRODET_PORT'])), trust_env=False).raise_for_status()"]
ENTRYPOINT ["microdet"]
CMD ["serve"]

FROM cpu AS cuda
USER root
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-cache-dir "$(echo /wheel/*.whl)[cuda]"
USER microdet
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility MICRODET_DEVICE=cuda

FROM cpu AS train
USER root
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-cache-dir "$(echo /wheel/*.whl)[cuda,train]"
USER microdet
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
