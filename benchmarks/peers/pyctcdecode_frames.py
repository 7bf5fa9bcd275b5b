"""pyctcdecode with a module for KenLM: MODULE MODEL TEXT OUTPUT. The frames spell lines of the text, with noise."""

import importlib
import re
import sys
from itertools import islice
from pathlib import Path

import numpy as np

module, model, text, output = sys.argv[1:]
sys.modules["kenlm"] = importlib.import_module(module)
pyctcdecode = importlib.import_module("pyctcdecode")

labels, chance = ["", *" abcdefghijklmnopqrstuvwxyz0123456789"], np.random.default_rng(0)
with open(text, encoding="utf-8") as file:
    lines = [" ".join(re.findall("[a-z0-9]+", line.lower())) for line in islice(file, 100_000)]
decoder = pyctcdecode.build_ctcdecoder(labels, model, sorted({word for line in lines for word in line.split()}))
decoded = []
for line in [line for line in lines if len(line) > 40][::100][:200]:
    frames = chance.dirichlet([0.03] * len(labels), 2 * len(line)) * 0.4 + 1e-6
    frames[np.arange(0, len(frames), 2), list(map(labels.index, line))] += 0.6
    frames[1::2, 0] += 0.6
    decoded.append(decoder.decode(np.log(frames)))
Path(output).write_text("\n".join(decoded))
