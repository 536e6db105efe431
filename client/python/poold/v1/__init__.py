"""The API, as protoc writes it. `./dev format` brings it up to date."""
