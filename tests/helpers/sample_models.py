"""Models for tests: a small one written out, and random ones."""

from hypothesis import strategies as st

from helpers.reference import text_of, write
from helpers.reference_models import METHODS, arpa_of, parse_arpa, smoothing_of
from ngramdb import LanguageModel

SMALL_MODEL = """made by hand
\\data\\
ngram 1=5
ngram 2=2
ngram 3=2

\\1-grams:
-99 <s> -0.5
-1 </s>
-0.5 a -0.25
-0.75 b
-99 z

\\2-grams:
-0.2 <s> a -0.1
-0.3 a </s>

\\3-grams:
-0.05 <s> a b
-0.01 b b a

\\end\\
"""


def model_of(sentences, smoothing="modified-kn", **options):
    return LanguageModel.from_text(write("train.txt", text_of(sentences)), smoothing, **options)


def entries_of(model):
    return parse_arpa(arpa_of(model))


@st.composite
def models(draw, methods=METHODS, discounts=(0, 0.4, 1)):
    """As files of any toolkit, which may lack suffixes."""
    words = st.sampled_from([*"aaaabbc", *draw(st.sampled_from(["d", "de", "fg"]))])
    sentences = draw(st.lists(st.lists(words, min_size=1, max_size=6), min_size=1, max_size=20))
    method, discount = draw(st.sampled_from(methods)), draw(st.sampled_from(discounts))
    smoothings = [smoothing_of(method, draw(st.booleans()), draw(st.integers(0, 2)), discount) for _ in range(4)]
    order, options = draw(st.integers(1, 4)), {name: draw(st.booleans()) for name in ("predict_unk", "like_srilm")}
    model = model_of(sentences, smoothings[:order], order=order, **options)
    return LanguageModel.load(write("drawn.arpa", arpa_of(model))) if draw(st.booleans()) else model
