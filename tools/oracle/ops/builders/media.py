"""Image and sound files, and the features of speech."""

import struct
import zlib
from typing import Any

import tensorflow as tf

from kit.draft import Draft, raw
from kit.dtypes import U8
from kit.registry import cases, rejects
from kit.tolerance import Accuracy

_GREY, _RGB, _PALETTE, _GREY_ALPHA, _RGBA = 0, 2, 3, 4, 6
_SAMPLES = {_GREY: 1, _RGB: 3, _PALETTE: 1, _GREY_ALPHA: 2, _RGBA: 4}
# The colour type, the bits of a sample, and whether a colour is marked as transparent.
_PNG_KINDS = (
    (_GREY, 2, False), (_GREY, 8, True), (_GREY, 16, False), (_GREY_ALPHA, 8, False),
    (_RGB, 8, False), (_RGB, 16, False), (_RGBA, 8, False), (_RGBA, 16, False),
    (_PALETTE, 8, False), (_PALETTE, 4, True),
)  # fmt: skip


def _png(g: Draft, colour: int = _RGB, bits: int = 8, transparent: bool = False) -> bytes:
    """Two rows of four random pixels."""

    def chunk(name: bytes, data: bytes) -> bytes:
        return struct.pack(f">I4s{len(data)}sI", len(data), name, data, zlib.crc32(name + data))

    rows = g.rng.integers(0, 16 if colour == _PALETTE else 256, [2, _SAMPLES[colour] * bits // 2])
    chunks = [chunk(b"IHDR", struct.pack(">IIBB3x", 4, 2, bits, colour))]
    if colour == _PALETTE:
        chunks.append(chunk(b"PLTE", g.rng.bytes(48)))
    if transparent:
        chunks.append(chunk(b"tRNS", bytes([0, rows[0, 0]])))
    chunks.append(chunk(b"IDAT", zlib.compress(b"".join(bytes([0, *row]) for row in rows))))
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks) + chunk(b"IEND", b"")


def _jpeg(g: Draft, channels: int = 3) -> bytes:
    pixels = g.rng.integers(0, 256, [g.between(5, 9), g.between(5, 9), channels])
    options = {"progressive": g.flip(0.3), "chroma_downsampling": g.flip(0.7)}
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        file = tf.io.encode_jpeg(tf.constant(pixels, U8), quality=60, optimize_size=True, **options)
        return bytes(session.run(file))


def _decode(g: Draft, file: bytes, **options: Any) -> Any:
    """A fed string cannot end in NUL, so such a file is a constant."""
    contents = tf.constant(file) if file.endswith(b"\0") else g.feed(file, tf.string)
    return g.call(contents=contents, **options)


@cases(tier2="DecodePng", count=4 * len(_PNG_KINDS))
def png(g: Draft) -> Any:
    (colour, bits, transparent), channels = g.cycle(
        *((kind, channels) for kind in _PNG_KINDS for channels in (0, 1, 3, 4))
    )
    # TensorFlow makes the alpha of an opaque image of fewer than 8 bits nearly transparent.
    bits = 8 if channels == 4 and bits < 8 and not transparent else bits
    file = _png(g, colour, bits, transparent)
    return _decode(g, file, channels=channels, dtype=g.pick(U8, tf.uint16))


@cases(tier2="DecodeJpeg", count=18)
def jpeg(g: Draft) -> Any:
    own, channels = g.cycle((3, 0), (3, 3), (1, 0), (3, 1), (1, 3), (3, 3))
    return _decode(
        g,
        _jpeg(g, own),
        channels=channels,
        ratio=g.pick(1, 1, 1, 2, 4, 8),
        fancy_upscaling=g.flip(0.7),
        dct_method=g.pick("", "INTEGER_FAST", "INTEGER_ACCURATE"),
    )


@cases(tier2="DecodeJpeg DecodePng", count=2)
def other_format(g: Draft) -> Any:
    if g.op == "DecodeJpeg":
        return _decode(g, _png(g), channels=g.cycle(0, 4))
    return _decode(g, _jpeg(g), dtype=g.cycle(U8, tf.uint16))


def _wav(g: Draft, channels: int = 1, frames: int = 4, bits: int = 16, extra: bytes = b"") -> bytes:
    rate, size = g.pick(8000, 44100), channels * bits // 8
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, channels, rate, rate * size, size, bits)
    body = form + extra + struct.pack("<4sI", b"data", frames * size) + g.rng.bytes(frames * size)
    return bytes(struct.pack("<4sI4s", b"RIFF", len(body) + 4, b"WAVE") + body)


@cases(tier2="DecodeWav", count=12)
def wav(g: Draft) -> Any:
    """The desired sizes are the file's, smaller and larger."""
    channels, samples = g.cycle((-1, -1), (1, 3), (4, -1), (-1, 12), (3, 9), (-1, -1))
    extra = g.pick(b"", b"LIST\4\0\0\0INFO")
    file = _wav(g, g.between(1, 3), g.pick(0, 5, 5, 8), extra=extra)
    return _decode(g, file, desired_channels=channels, desired_samples=samples)


@cases(tier2="AudioSpectrogram", accuracy=Accuracy.SUM, count=12)
def spectrogram(g: Draft) -> Any:
    """The signal may be shorter than a window, and the stride longer."""
    samples, size, stride = g.cycle(
        (20, 8, 4), (21, 5, 3), (6, 6, 1), (3, 4, 2), (30, 2, 7), (900, 480, 160)
    )
    audio = g.x([samples, g.between(1, 2)], -1, 1)
    return g.call(input=audio, window_size=size, stride=stride, magnitude_squared=g.flip())


@cases(tier2="Mfcc", accuracy=Accuracy.SUM, count=10)
def cepstrum(g: Draft) -> Any:
    """With few bins, some filters get none."""
    bins, filters, count = g.cycle((33, 6, 4), (17, 40, 13), (9, 3, 3), (129, 40, 13), (2, 1, 1))
    return g.call(
        spectrogram=g.x([1, 1 if bins > 100 else g.between(1, 3), bins], 0, 9),
        sample_rate=g.arg(g.pick(8000, 16000)),
        lower_frequency_limit=g.pick(0, 20, 300),
        upper_frequency_limit=g.pick(3300, 4000),
        filterbank_channel_count=filters,
        dct_coefficient_count=count,
    )


@cases(tier2="Mfcc", accuracy=Accuracy.SUM, count=2)
def keyword_features(g: Draft) -> Any:
    """From a file to its features, as keyword spotters have it. It ends in silence."""
    audio, rate = raw.DecodeWav(contents=tf.constant(_wav(g, frames=60)), desired_samples=150)
    powers = raw.AudioSpectrogram(input=audio, window_size=50, stride=40, magnitude_squared=True)
    return g.call(spectrogram=powers, sample_rate=rate, filterbank_channel_count=13)


rejects("DecodeJpeg DecodePng DecodeWav", "empty", lambda g: _decode(g, b""))
rejects("DecodeJpeg DecodePng DecodeWav", "text", lambda g: _decode(g, b"this is only a sentence"))
rejects(
    "DecodeJpeg DecodePng DecodeWav", "batch", lambda g: g.call(contents=g.x([2], dtype=tf.string))
)
rejects("DecodeJpeg", "truncated", lambda g: _decode(g, _jpeg(g)[:-12]))
rejects("DecodeJpeg", "alpha", lambda g: _decode(g, _jpeg(g), channels=4))
rejects("DecodeJpeg", "ratio", lambda g: _decode(g, _jpeg(g), ratio=3))
rejects("DecodePng", "truncated", lambda g: _decode(g, _png(g)[:-30]))
rejects("DecodePng", "channels", lambda g: _decode(g, _png(g), channels=5))
rejects("DecodeWav", "truncated", lambda g: _decode(g, _wav(g)[:-2]))
rejects("DecodeWav", "eight_bits", lambda g: _decode(g, _wav(g, bits=8)))
rejects("DecodeWav", "no_channels", lambda g: _decode(g, _wav(g, channels=0)))
rejects("AudioSpectrogram", "vector", lambda g: g.call(input=g.x([9]), window_size=4, stride=2))
rejects("Mfcc", "matrix", lambda g: g.call(spectrogram=g.x([1, 9], 0), sample_rate=g.arg(8000)))
rejects("Mfcc", "no_rate", lambda g: g.call(spectrogram=g.x([1, 1, 9], 0), sample_rate=g.arg(0)))
