"""Speed and memory beside the peers: `make benchmark`."""
