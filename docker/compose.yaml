# See docs/install.md.
name: microdet

services:
  microdet:
    image: microdet:${IMAGE:-cpu}
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: ${IMAGE:-cpu}
    environment:
      MICRODET_TOKEN: ${MICRODET_TOKEN:?set it to a long secret}
      MICRODET_CAMERA: ${MICRODET_CAMERA:-genicam}
      MICRODET_HOST: ${MICRODET_HOST:-127.0.0.1}
      MICRODET_PORT: ${MICRODET_PORT:-8000}
      GENICAM_GENTL64_PATH: ${GENICAM_GENTL64_PATH:?install the camera maker's GenTL producer}
    # GigE cameras are found by broadcast, which does not cross Docker's bridge.
    network_mode: host
    volumes:
      - workspace:/workspace
      # At the same path, since a producer finds its libraries by it.
      - ${CAMERA_SDK:?set it to the folder that holds the producer and its libraries}:${CAMERA_SDK}:ro
      # The whole bus, since a replugged camera gets a new device file.
      - /dev/bus/usb:/dev/bus/usb
    device_cgroup_rules: ["c 189:* rmw"]
    group_add: ["${USB_GROUP_ID:-46}"]
    shm_size: 512m
    ulimits: {nofile: 4096}
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

volumes:
  workspace:
