services:
  townhall:
    build: .
    restart: unless-stopped
    env_file: .env
    volumes:
      - type: bind
        source: ./townhall.toml
        target: /home/townhall/townhall.toml
        read_only: true
      - data:/home/townhall/data
      - models:/home/townhall/.cache

volumes:
  data:
  models:
