"""Makes tiny tokenizers with the `tokenizers` library, and records its answers.

Usage: write_tokenizers.py text/tokenizers/testdata
"""

import base64
import itertools
import json
import random
import struct
import sys
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers, trainers

Json = dict[str, Any]

CORPUS = [
    "The cat sat on the mat, and then the other cats sat on their hats.",
    "It's raining in the north; they're training 12 or 120 models there!",
    "  indented   lines\n\nand the café in Москва, 東京 and ﬁne things aaaa aaaaaa",
]
TEXTS = [
    "",
    "The cats sat; they'RE training 1209 hats, isn't it?",
    "  then\t the \r\n\n mat\u00a0on\u200bcat  ",
    "Café cafe\u0301 ﬁne İ ½ 한 q\u0307\u0323 ＡＢ Москва東京😀\x00\ufffd",
    "<s>the <mask> cat</s> hat that hat_ Big Cat  <pad>aaaaaaa",
]
PAIR = ["the cat sat on the mat and then sat", "in the north rain"]
SPECIAL = ["<unk>", "<s>", "</s>", "<pad>"]
ADDED = [
    AddedToken("<mask>", lstrip=True, rstrip=True, special=True, normalized=False),
    AddedToken("hat", single_word=True, normalized=False),
    AddedToken("Big Cat", normalized=True),
]
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def part(kind: str, **settings: object) -> Json:
    return {"type": kind, **settings}


def byte_level(prefix: bool = False, regex: bool = True) -> Json:
    return part("ByteLevel", add_prefix_space=prefix, trim_offsets=True, use_regex=regex)


def metaspace(scheme: str, split: bool = True) -> Json:
    return part("Metaspace", replacement="▁", prepend_scheme=scheme, split=split)


def split(regex: str, behavior: str, invert: bool = False) -> Json:
    return part("Split", pattern={"Regex": regex}, behavior=behavior, invert=invert)


def replace(old: str, new: str, kind: str = "String") -> Json:
    return part("Replace", pattern={kind: old}, content=new)


def sequence(key: str, *parts: Json) -> Json:
    return {"type": "Sequence", key: list(parts)}


def template(single: str, pair: str) -> Json:
    def slots(text: str) -> list[Json]:
        named = [word.split(":") for word in text.split()]
        return [
            {"SpecialToken" if name in SPECIAL else "Sequence": {"id": name, "type_id": int(kind)}}
            for name, kind in named
        ]

    tokens = {t: {"id": t, "ids": [SPECIAL.index(t)], "tokens": [t]} for t in ("<s>", "</s>")}
    return part("TemplateProcessing", single=slots(single), pair=slots(pair), special_tokens=tokens)


def precompiled(rules: dict[str, str]) -> Json:
    """SentencePiece's form of the rules: a double-array trie, then the replacements."""
    units, used, bases, replacements = [0] * 512, {0}, set(), bytearray()

    def place(at: int, keys: dict[bytes, str]) -> None:
        labels = sorted({key[0] for key in keys})
        base = next(
            b for b in range(1, 512) if b not in bases and not {b ^ c for c in labels} & used
        )
        bases.add(base)
        used.update(base ^ c for c in labels)
        units[at] |= (at ^ base) << 10 | (0 in labels) << 8
        for label in labels:
            if label == 0:
                units[base] = 1 << 31 | len(replacements)
                replacements.extend(keys[b"\0"].encode() + b"\0")
            else:
                units[base ^ label] = label
                place(base ^ label, {k[1:]: v for k, v in keys.items() if k[0] == label})

    place(0, {old.encode() + b"\0": new for old, new in rules.items()})
    packed = struct.pack("<513I", 4 * len(units), *units) + replacements
    return part("Precompiled", precompiled_charsmap=base64.b64encode(packed).decode())


def trained(model: models.Model, trainer: trainers.Trainer, words: object) -> Json:
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = words
    tokenizer.train_from_iterator(CORPUS, trainer)
    tokenizer.add_tokens(ADDED)
    result: Json = json.loads(tokenizer.to_str())
    return result


def bases() -> dict[str, Json]:
    common = {"special_tokens": SPECIAL, "show_progress": False}
    bytes_ = [f"<0x{byte:02X}>" for byte in range(256)]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    marks = {"continuing_subword_prefix": "@@", "end_of_word_suffix": "</w>"}
    words, spaces = pre_tokenizers.BertPreTokenizer(), pre_tokenizers.Metaspace()
    files = {
        "bert": trained(
            models.WordPiece(unk_token="<unk>", max_input_chars_per_word=8),
            trainers.WordPieceTrainer(vocab_size=110, **common),
            words,
        ),
        "gpt2": trained(
            models.BPE(),
            trainers.BpeTrainer(vocab_size=310, initial_alphabet=alphabet, **common),
            pre_tokenizers.ByteLevel(add_prefix_space=False),
        ),
        "llama2": trained(
            models.BPE(unk_token="<unk>", byte_fallback=True, fuse_unk=True),
            trainers.BpeTrainer(vocab_size=100, **common),
            spaces,
        ),
        "t5": trained(
            models.Unigram(),
            trainers.UnigramTrainer(vocab_size=70, unk_token="<unk>", **common),
            spaces,
        ),
        "marked": trained(
            models.BPE(unk_token="<unk>"),
            trainers.BpeTrainer(vocab_size=120, **marks, **common),
            words,
        ),
        "words": trained(
            models.WordLevel(unk_token="<unk>"), trainers.WordLevelTrainer(**common), words
        ),
    }
    llama2 = files["llama2"]["model"]
    # The first merge crosses from one word to the next.
    for token in [*bytes_, "n▁"]:
        llama2["vocab"][token] = len(llama2["vocab"])
    llama2["merges"].insert(0, ["n", "▁"])
    files["t5"]["model"]["vocab"] += [[token, -20.0] for token in bytes_[0xC0:] + bytes_[0x80:0xC0]]
    ends = {"cls": ["<s>", 1], "sep": ["</s>", 2]}
    files["bert"] |= {
        "normalizer": part(
            "BertNormalizer", clean_text=True, handle_chinese_chars=True, lowercase=True
        ),
        "post_processor": part("BertProcessing", **ends),
        "decoder": part("WordPiece", prefix="##", cleanup=True),
    }
    files["gpt2"] |= {"decoder": byte_level()}
    files["llama2"] |= {
        "normalizer": sequence("normalizers", part("Prepend", prepend="▁"), replace(" ", "▁")),
        "pre_tokenizer": None,
        "post_processor": template("<s>:0 A:0", "<s>:0 A:0 <s>:1 B:1"),
        "decoder": sequence(
            "decoders",
            replace("▁", " "),
            part("ByteFallback"),
            part("Fuse"),
            part("Strip", content=" ", start=1, stop=0),
        ),
    }
    rules = {
        "\t": " ",
        "\u00a0": " ",
        "\u200b": "",
        "ﬁ": "fi",
        "e\u0301": "é",
        "Ａ": "a",
        "\r": " ",
    }
    files["t5"] |= {
        "normalizer": sequence("normalizers", precompiled(rules), replace(" {2,}", " ", "Regex")),
        "post_processor": template("A:0 </s>:0", "B:2 </s>:0 A:1"),
        "decoder": metaspace("always"),
    }
    files["marked"] |= {"decoder": part("BPEDecoder", suffix="</w>")}
    # Reading gives the added tokens the ids that follow the larger vocabularies.
    return {name: json.loads(load(file).to_str()) for name, file in files.items()}


def variants() -> list[tuple[str, Json]]:
    """Each is a base, and the members that replace its own; those of "model" replace within it."""
    whole = byte_level(regex=False)
    roberta = {"cls": ["<s>", 1], "sep": ["</s>", 2], "trim_offsets": True}
    behaviors = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
    normalizers = [
        *map(part, ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "Nmt", "StripAccents"]),
        part("Strip", strip_left=True, strip_right=True),
        part("BertNormalizer", clean_text=False, handle_chinese_chars=False, lowercase=False),
    ]
    splitters = [
        *map(part, ["Whitespace", "WhitespaceSplit", "Punctuation"]),
        *(part("Digits", individual_digits=each) for each in (False, True)),
        part("CharDelimiterSplit", delimiter="a"),
        *(split(r"[\s[ae]]", behavior) for behavior in behaviors),
        split(r"\w+", "Removed", invert=True),
    ]
    return [
        *((name, {}) for name in ("bert", "gpt2", "llama2", "t5", "marked", "words")),
        *(("gpt2", {"normalizer": each}) for each in normalizers),
        *(("marked", {"pre_tokenizer": each}) for each in splitters),
        ("gpt2", {"normalizer": part("ByteLevel"), "pre_tokenizer": None}),
        ("gpt2", {"post_processor": part("RobertaProcessing", add_prefix_space=False, **roberta)}),
        ("gpt2", {"pre_tokenizer": byte_level(True), "post_processor": byte_level(True)}),
        (
            "gpt2",
            {
                "pre_tokenizer": sequence("pretokenizers", split(LLAMA3_WORDS, "Isolated"), whole),
                "post_processor": sequence("processors", whole, template("<s>:0 A:0", "A:0 B:1")),
                "model": {"ignore_merges": True, "merges": []},
            },
        ),
        ("gpt2", {"decoder": sequence("decoders", whole, replace("t c", "+"))}),
        ("llama2", {"normalizer": None, "pre_tokenizer": metaspace("first", split=False)}),
        ("llama2", {"model": {"byte_fallback": False}}),
        ("llama2", {"model": {"byte_fallback": False, "unk_token": "<pad>", "fuse_unk": False}}),
        ("t5", {"pre_tokenizer": metaspace("never"), "decoder": metaspace("never")}),
        ("t5", {"model": {"byte_fallback": True}, "decoder": part("ByteFallback")}),
    ]


def load(file: Json, changes: Json | None = None) -> Tokenizer:
    changes = changes or {}
    model = file["model"] | changes.get("model", {})
    return Tokenizer.from_str(json.dumps(file | changes | {"model": model}))


def answer(tokenizer: Tokenizer, text: str) -> Json:
    encoding = tokenizer.encode(text)
    starts = [0, *itertools.accumulate(len(character.encode()) for character in text)]
    return {
        "ids": encoding.ids,
        "offsets": [starts[at] for pair in encoding.offsets for at in pair],
        "decoded": tokenizer.decode(encoding.ids),
    }


def pairs(name: str, file: Json) -> list[Json]:
    rows = []
    for length, strategy, side, special in [
        (40, "longest_first", "right", True),
        (40, "longest_first", "left", False),
        (9, "longest_first", "right", True),
        (10, "longest_first", "left", True),
        (20, "only_first", "right", False),
    ]:
        tokenizer = load(file)
        tokenizer.enable_truncation(length, strategy=strategy, direction=side)
        tokenizer.enable_padding(direction=side, pad_id=3, length=length)
        encoding = tokenizer.encode(*PAIR, add_special_tokens=special)
        rows.append(
            {"base": name, "length": length, "strategy": strategy, "side": side, "special": special}
            | {key: getattr(encoding, key) for key in ("ids", "type_ids", "attention_mask")}
        )
    return rows


def ties() -> list[Json]:
    """Unigram models whose float32 scores make several cuts of a run of dashes equally good."""
    rng, rows = random.Random(1), []
    for _ in range(12):
        scores = struct.unpack("3f", struct.pack("3f", *(rng.uniform(-12, -8) for _ in range(3))))
        vocab = [["-" * size, score] for size, score in zip((1, 2, 4), scores, strict=True)]
        file, text = {"model": part("Unigram", vocab=vocab)}, "-" * 23
        rows.append({"file": file, "text": text, "ids": load(file).encode(text).ids})
    return rows


def main() -> None:
    folder = Path(sys.argv[1])

    def write(name: str, *rows: object) -> None:
        lines = (json.dumps(row, ensure_ascii=False, separators=(",", ":")) for row in rows)
        (folder / name).write_text("".join(line + "\n" for line in lines))

    files = bases()
    for name, file in files.items():
        write(f"{name}.json", file)
    write("texts.json", {"texts": TEXTS, "pair": PAIR})
    rows = [
        {"base": n, "changes": c, "answers": [answer(load(files[n], c), text) for text in TEXTS]}
        for n, c in variants()
    ]
    write("answers.jsonl", *rows)
    write("ties.jsonl", *ties())
    write("pairs.jsonl", *(row for n in ("bert", "gpt2", "t5") for row in pairs(n, files[n])))


if __name__ == "__main__":
    main()
