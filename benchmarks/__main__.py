import argparse
import compileall
import os
import tempfile
from pathlib import Path

import ngramdb
from benchmarks import commands, corpus_work, library, models, parts, scale, texts
from benchmarks.harness import Bench

SUITES = {
    suite.__name__.replace("_", "-"): suite
    for suite in (
        commands.count,
        commands.count_order_5,
        commands.one_off,
        commands.flags,
        commands.update,
        commands.export,
        commands.operations,
        commands.sources,
        commands.questions,
        corpus_work.prose,
        corpus_work.tables,
        corpus_work.corpus_questions,
        corpus_work.suggest,
        corpus_work.ten_lines,
        models.models,
        models.models_in_little_memory,
        models.large_model,
        models.one_model,
        models.model_tools,
        models.pruned_perplexity,
        models.scoring,
        models.decoding,
        commands.shapes,
        library.library,
        library.token_trie,
        parts.parts,
        parts.cluster,
        parts.cluster_scale,
        scale.scale,
        scale.scale_models,
        scale.ten_copies,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Times ngramdb beside its peers, in TMPDIR.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"from {', '.join(SUITES)}; default: count")
    parser.add_argument("--text", type=Path, help="UTF-8 text, one sentence a line; default: a generated one")
    parser.add_argument("--words", type=int, default=13_500_000, help="the size of the generated text")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - SUITES.keys():
        parser.error(f"unknown suites: {', '.join(unknown)}")
    compileall.compile_dir(Path(ngramdb.__file__).parent, quiet=1)  # As an installed package is.
    source = arguments.text and arguments.text.resolve()
    with tempfile.TemporaryDirectory(prefix="ngramdb-benchmarks-") as folder:
        os.chdir(folder)
        if source:
            texts.level_the_field(source, "text.txt")
        else:
            texts.generate("text.txt", arguments.words, texts.as_words)
        for name in arguments.suites or ["count"]:
            SUITES[name](Bench(arguments.rounds))


if __name__ == "__main__":  # Dask starts its workers by importing this again.
    main()
