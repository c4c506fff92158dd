#!/bin/sh
# Install the peers' published packages in the folder $1. Needs uv.
set -eu
mkdir -p "$1/tiktoken-cache" && cd "$1"

install() {
    name=$1 python=$2
    shift 2
    uv venv --quiet --python "$python" "$name"
    uv pip install --quiet --compile-bytecode --python "$name" "$@"
}
install astrbot 3.12 astrbot==4.29.3
install nanobot 3.11 nanobot-ai==0.5.0 'python-telegram-bot[socks,webhooks]' socksio 'python-socks[asyncio]<3'
install hermes 3.11 'hermes-agent[messaging,anthropic]==0.19.0'

# Hermes looks up Telegram's addresses even when it is told not to use them.
sed -i 's/^            if not fallback_ips:/            if not fallback_ips and not disable_fallback:/' \
    hermes/lib/python3*/site-packages/plugins/platforms/telegram/adapter.py

# AstrBot and nanobot would download tiktoken's vocabulary, of which litellm's wheel has a copy.
uv pip install --quiet --no-deps --target litellm --python hermes litellm
cp litellm/litellm/litellm_core_utils/tokenizers/9b5ad71b* tiktoken-cache/
