# /// script
# dependencies = ["huggingface_hub", "numpy", "safetensors", "tokenizers<1"]
# ///
"""A /v1/embeddings endpoint on loopback, for the search benchmark.

    uv run tests/bench/embeddings_server.py 8089

It serves the BERT models of sentence-transformers, such as all-MiniLM-L6-v2,
by their names. The forward pass is written out so that PyTorch is not needed.
"""

import json
import sys
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer


@cache
def load(model):
    def path(name):
        return hf_hub_download(f"sentence-transformers/{model}", name)

    def settings(name):
        with open(path(name)) as file:
            return json.load(file)

    tokenizer = Tokenizer.from_file(path("tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(settings("sentence_bert_config.json")["max_seq_length"])
    return tokenizer, settings("config.json"), load_file(path("model.safetensors"))


@cache
def embed(model, text):
    tokenizer, config, weights = load(model)
    ids = tokenizer.encode(text).ids

    def dense(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, x):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-12)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    def heads(x):
        return x.reshape(len(ids), config["num_attention_heads"], -1).swapaxes(0, 1)

    x = norm(
        "embeddings",
        weights["embeddings.word_embeddings.weight"][ids]
        + weights["embeddings.position_embeddings.weight"][: len(ids)]
        + weights["embeddings.token_type_embeddings.weight"][0],
    )
    for number in range(config["num_hidden_layers"]):
        at = f"encoder.layer.{number}"
        q, k, v = (heads(dense(f"{at}.attention.self.{part}", x)) for part in ("query", "key", "value"))
        scores = q @ k.swapaxes(1, 2) / q.shape[-1] ** 0.5
        scores = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = (scores / scores.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(x.shape)
        x = norm(f"{at}.attention.output", x + dense(f"{at}.attention.output.dense", mixed))
        h = dense(f"{at}.intermediate.dense", x)
        gelu = h / 2 * (1 + np.tanh(0.7978845608 * (h + 0.044715 * h * h * h)))
        x = norm(f"{at}.output", x + dense(f"{at}.output.dense", gelu))
    return x.mean(0).tolist()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        data = [
            {"index": index, "embedding": embed(request["model"], text)}
            for index, text in enumerate(request["input"])
        ]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())

    def log_message(self, *_):
        pass


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
