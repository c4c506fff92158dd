"""Download a model once, and keep it in the cache folder in ctranslate2's format."""

from __future__ import annotations

import json
import logging
import os
import shutil
from pathlib import Path

import platformdirs

from townhall.runtime.models.types import ModelError

log = logging.getLogger(__name__)

_SOURCE_FILES = ["config.json", "tokenizer.json", "vocab.txt", "model.safetensors"]


def ensure_prepared(name: str) -> Path:
    """The folder of a ready model. `name` is a Hugging Face repository, or a folder with a copy of one."""
    target = platformdirs.user_cache_path("townhall") / "models" / name.strip("/").replace("/", "--")
    if target.exists():
        return target
    from filelock import FileLock

    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.exists():
            download, unfinished = Path(f"{target}.download"), Path(f"{target}.unfinished")
            source = Path(name) if Path(name).is_dir() else _download(name, download)
            unfinished.mkdir(exist_ok=True)
            _convert(name, source, unfinished)
            unfinished.rename(target)
            shutil.rmtree(download, ignore_errors=True)
    return target


def _download(name: str, folder: Path) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    try:
        snapshot_download(name, local_dir=folder, allow_patterns=_SOURCE_FILES)
        (folder / "model.safetensors").stat()
    except Exception as error:
        log.debug("Downloading %s failed", name, exc_info=True)
        raise ModelError(
            "unavailable",
            f"The local model {name} could not be downloaded from huggingface.co, "
            "so connect to the internet once, or set ANTHROPIC_API_KEY.",
        ) from error
    return folder


def _convert(name: str, source: Path, target: Path) -> None:
    from townhall.runtime.models.local import bert, llama

    converters = {"llama": llama.convert, "bert": bert.convert}
    config = json.loads((source / "config.json").read_bytes())
    if config["model_type"] not in converters:
        raise ModelError("unknown_model", f"{name} is a {config['model_type']} model; these run here: {[*converters]}")
    log.info("Preparing %s, which happens once", name)
    converters[config["model_type"]](source, config, target)
