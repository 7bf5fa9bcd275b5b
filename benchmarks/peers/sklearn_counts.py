"""The n-grams of prose by scikit-learn's `CountVectorizer`. Each paragraph is a document, and nothing is written.

sklearn_counts.py TEXT ORDER
"""

import sys
from pathlib import Path

from sklearn.feature_extraction.text import CountVectorizer


def main(text: str, order: str) -> None:
    paragraphs = Path(text).read_text().split("\n\n")
    vectorizer = CountVectorizer(ngram_range=(1, int(order)), token_pattern=r"\w+(?:'\w+)*")
    print(vectorizer.fit_transform(paragraphs).sum(axis=0).shape[1])


if __name__ == "__main__":
    main(*sys.argv[1:])
