# Add this file for an NVIDIA GPU, with IMAGE=cuda or IMAGE=train.
services:
  microdet:
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }
