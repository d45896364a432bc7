"""The live service: REST and a stream round the live loop."""
