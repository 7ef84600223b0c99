"""The outside servers and clients that Wharf is tested against. `run` installs them."""
