"""A one-off count in Polars, to one Parquet file for each order. It has no index and takes no updates.

polars_counts.py FOLDER TEXT ORDER
"""

import sys

import polars as pl


def main(folder: str, text: str, order: str) -> None:
    lines = pl.scan_csv(text, has_header=False, separator="\x01", quote_char=None, schema={"line": pl.String})
    marked = pl.format("<s> {} </s>", "line").str.extract_all(r"[^\t ]+").explode()
    tokens = lines.select(word=marked.cast(pl.Categorical)).collect().lazy()
    for n in range(1, int(order) + 1):
        places = [pl.col("word").shift(-place).alias(f"w{place + 1}") for place in range(n)]
        in_one_sentence = [pl.col(f"w{place}") != "</s>" for place in range(1, n)]
        grams = tokens.select(places).filter(*in_one_sentence, pl.col(f"w{n}").is_not_null())
        grams.group_by(pl.all()).len("count").collect().write_parquet(f"{folder}/{n}.parquet")


if __name__ == "__main__":
    main(*sys.argv[1:])
