"""BERT text classifiers."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from townhall.runtime.models.local.weights import Weights, save

WINDOW = 254
BATCH_TOKENS = 1024


def convert(source: Path, config: dict[str, Any], target: Path) -> None:
    specs, weights = ctranslate2.specs, Weights(source)
    encoder = specs.TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=specs.Activation.GELU,
        layernorm_embedding=True,
        num_source_embeddings=2,
        embeddings_merge=specs.common_spec.EmbeddingsMerge.ADD,
    )
    spec = specs.TransformerEncoderModelSpec(encoder, pooling_layer=True, pooling_activation=specs.Activation.Tanh)
    encoder.scale_embeddings = False
    weights.fill_matrix(encoder.embeddings[0], "bert.embeddings.word_embeddings")
    weights.fill_matrix(encoder.embeddings[1], "bert.embeddings.token_type_embeddings")
    encoder.position_encodings.encodings = weights["bert.embeddings.position_embeddings.weight"]
    weights.fill_norm(encoder.layernorm_embedding, "bert.embeddings.LayerNorm")
    weights.fill_matrix(spec.pooler_dense, "bert.pooler.dense", bias=True)
    for number, layer in enumerate(encoder.layer):
        at = f"bert.encoder.layer.{number}"
        projections = (f"{at}.attention.self.{part}" for part in ("query", "key", "value"))
        weights.fill_matrix(layer.self_attention.linear[0], *projections, bias=True)
        weights.fill_matrix(layer.self_attention.linear[1], f"{at}.attention.output.dense", bias=True)
        weights.fill_norm(layer.self_attention.layer_norm, f"{at}.attention.output.LayerNorm")
        weights.fill_matrix(layer.ffn.linear_0, f"{at}.intermediate.dense", bias=True)
        weights.fill_matrix(layer.ffn.linear_1, f"{at}.output.dense", bias=True)
        weights.fill_norm(layer.ffn.layer_norm, f"{at}.output.LayerNorm")
    spec.config.unk_token, spec.config.layer_norm_epsilon = "[UNK]", config["layer_norm_eps"]

    words = (source / "vocab.txt").read_text(encoding="utf-8").removesuffix("\n").split("\n")
    vocabulary = {word: number for number, word in enumerate(words)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    tokenizer.save(str(target / "tokenizer.json"))
    labels = list(config["id2label"].values())
    np.savez(target / "head.npz", weight=weights["classifier.weight"], bias=weights["classifier.bias"], labels=labels)
    save(spec, vocabulary, target)


class BertClassifier:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self._encoder = ctranslate2.Encoder(str(folder), compute_type="int8", intra_threads=1)
        with np.load(folder / "head.npz") as head:
            self._weight, self._bias, self._labels = head["weight"], head["bias"], head["labels"].tolist()

    def classify(self, texts: Sequence[str]) -> list[dict[str, float]]:
        """A long text is read in windows, and gets each label's highest score."""
        windows = [
            (number, ["[CLS]", *tokens[start : start + WINDOW], "[SEP]"])
            for number, tokens in enumerate(map(self._tokenizer.tokenize, texts))
            for start in range(0, len(tokens) or 1, WINDOW)
        ]
        windows.sort(key=lambda window: -len(window[1]))  # a batch is padded to its longest
        scores = np.zeros((len(texts), len(self._labels)))
        while windows:
            size = BATCH_TOKENS // len(windows[0][1])
            numbers, batch = zip(*windows[:size], strict=True)
            pooled = np.asarray(self._encoder.forward_batch(list(batch)).pooler_output)
            np.maximum.at(scores, list(numbers), 1 / (1 + np.exp(-(pooled @ self._weight.T + self._bias))))
            del windows[:size]
        return [dict(zip(self._labels, row, strict=True)) for row in scores.tolist()]
