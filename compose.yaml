services:
  townhall:
    build:
      context: .
      args:
        EXTRAS: ${EXTRAS:-}
        PLUGINS: ${PLUGINS:-}
    restart: unless-stopped
    init: true # passes a stop on while the bot is still starting
    stop_grace_period: 15s
    env_file: .env
    logging:
      driver: local # it rotates
    # For the dashboard, with listen = "0.0.0.0:8787" and a public_url under [http]:
    # ports: ["127.0.0.1:8787:8787"]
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
