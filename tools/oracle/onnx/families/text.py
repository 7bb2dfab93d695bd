"""Strings, and their way to features."""

from typing import Any

import numpy as np

from recorder import REFERENCE, Check, Recorder

LINES = np.array([["the cat,, sat ", "  a  b c"], ["", ",naïve,café au lait,"]])
EMPTY = np.zeros((0,), object)


def record_strings(r: Recorder) -> None:
    r.node("StringConcat", [LINES, LINES.T.copy()])
    r.node("StringConcat", [LINES[:, :1], np.array(["x", "", "é"])])
    r.node("StringConcat", [np.array("x"), LINES])
    r.node("StringConcat", [EMPTY, np.array(["x"])])

    for delimiter in ["", ",", ",,", " "]:
        r.node("StringSplit", [LINES], outputs=2, delimiter=delimiter)
    for maxsplit in [0, 1, 3]:
        r.node("StringSplit", [LINES], outputs=2, maxsplit=maxsplit)
    r.node("StringSplit", [np.array("a,b,c")], outputs=2, delimiter=",", maxsplit=1)
    r.node("StringSplit", [np.array(["a\tb\n c"])], REFERENCE, outputs=2)
    r.node("StringSplit", [EMPTY], outputs=2)

    r.node("RegexFullMatch", [LINES], pattern=r"[a-z ]*|.na.ve.*")
    r.node("RegexFullMatch", [EMPTY], pattern="a")
    r.node("RegexFullMatch", [LINES], Check(error="the pattern is not valid"), pattern="(")

    op, words = "StringNormalizer", np.array(["The", "ÉTÉ", "the", "Déjà", ""])
    for action in ["NONE", "LOWER", "UPPER"]:
        common: dict[str, Any] = {"case_change_action": action, "locale": "C.UTF-8"}
        r.node(op, [words], **common)
        r.node(op, [words[None]], **common, stopwords=["THE", "été"])
        r.node(op, [words], **common, stopwords=["the"], is_case_sensitive=1)
    r.node(op, [words[:1]], stopwords=["the"], locale="C.UTF-8")
    r.node(op, [words[None, :1]], stopwords=["the"], locale="C.UTF-8")
    r.node(op, [words], Check(error="the locale tr_TR"), case_change_action="LOWER", locale="tr_TR")

    op = "com.microsoft.MurmurHash3"
    r.node(op, [np.array(["", "a", "ab", "abc", "abcd", "déjà vu, again"])], positive=1)
    r.node(op, [LINES], positive=0, seed=-7)
    for dtype in ["i4", "u4", "i8", "f4", "f8"]:
        r.node(op, [r.ints(2, 2, high=1000, dtype=dtype)], positive=1, seed=42)


def record_tokens(r: Recorder) -> None:
    op = "com.microsoft.Tokenizer"
    plain: dict[str, Any] = {"mark": 0, "mincharnum": 1, "pad_value": "#"}
    ways: list[dict[str, Any]] = [
        {"tokenexp": "[a-zA-Z0-9_]+"},
        {"tokenexp": r"\pL*", "mincharnum": 5},
        {"tokenexp": "c|ca|caf", "mark": 1},
        {"tokenexp": "."},
        {"separators": [""], "mark": 1},
        {"separators": [" ", ",+"]},
        {"separators": ["a", "[ ,]"], "mincharnum": 3, "mark": 1},
        {"tokenexp": "absent", "mark": 1},
    ]
    for way in ways:
        r.node(op, [LINES], **plain | way)
    r.node(op, [np.array(["a\nb"])], **plain, tokenexp=".")
    r.node(op, [LINES], Check(error="a pattern is not valid"), **plain, separators=["("])


def record_counts(r: Recorder) -> None:
    op, tokens = "TfIdfVectorizer", r.ints(3, 12, high=3)
    pool = [0, 2, 0, 1, 1, 1, 2, 0, 0, 1, 2, 1, 1, 0]
    grams: dict[str, Any] = {
        "mode": "TF",
        "min_gram_length": 1,
        "max_gram_length": 3,
        "max_skip_count": 0,
        "ngram_counts": [0, 2, 8],
        "ngram_indexes": [6, 0, 2, 1, 5, 3, 4],
    }
    numbered: dict[str, Any] = grams | {"pool_int64s": pool}
    weights = r.floats(7).tolist()
    changes: list[dict[str, Any]] = [
        {"weights": weights},
        {"max_skip_count": 2},
        {"max_skip_count": 20, "min_gram_length": 2, "max_gram_length": 2},
        {"mode": "IDF"},
        {"mode": "IDF", "weights": weights},
        {"mode": "TFIDF", "weights": weights},
        {"ngram_indexes": [9, 0, 0, 1, 1, 3, 4]},
        {"ngram_counts": [0, 0], "max_gram_length": 2, "pool_int64s": pool[:8]}
        | {"ngram_indexes": [0, 1, 2, 3]},
    ]
    for change in changes:
        r.node(op, [tokens], **numbered | change)
    r.node(op, [tokens[0].astype("i4")], **numbered)
    r.node(op, [tokens[:, :0]], **numbered)
    words = np.array(["a", "", "été"])
    r.node(op, [words[tokens]], **grams, pool_strings=words[pool].tolist())
    wrongs: list[tuple[dict[str, Any], str]] = [
        ({"ngram_counts": [0, 2, 20]}, "rising positions"),
        ({"ngram_counts": [0, 1, 8]}, "a part of a 2-gram"),
        ({"ngram_indexes": [0, 1]}, "a value for each n-gram"),
        ({"ngram_indexes": [2**63 - 1] * 7}, "out of range"),
        ({"pool_int64s": [0] * 14}, "the same as an earlier one"),
        ({"mode": "IDF", "weights": [2.0]}, "1 weights for 7 columns"),
    ]
    for wrong, error in wrongs:
        r.node(op, [tokens], Check(error=error), **numbered | wrong)


def record(r: Recorder) -> None:
    record_strings(r)
    record_tokens(r)
    record_counts(r)
