services:
  game:
    image: coworld-pearl-rush:latest
    platform: linux/amd64
    build:
      context: .
