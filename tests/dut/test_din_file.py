"""The vectors of real FOBOS labs."""

import numpy as np
import pytest

from fobos.formats.labels import read_hex_lines
from fobos.lab.din_file import EXPECT_OUTPUT, PDI, Instruction, as_lines, encode
from tests.support import sample


def decode(vector):
    found = []
    while vector:
        word, value = int.from_bytes(vector[:2]), int.from_bytes(vector[2:4])
        is_fifo = word & 0xFFF0 == PDI
        data = np.frombuffer(vector, np.uint8, value * is_fifo, 4)
        found.append(Instruction(word, data[None] if is_fifo else value))
        vector = vector[4 + len(data) :]
    return found


@pytest.mark.parametrize(
    ("folder", "count", "words", "output_bytes"),
    [
        ("aes-wrapper-sim", 4, [0xC0, 0xC1, 0x81, 0x80], 16),
        ("aes-lab-capture", 200, [0xC0, 0xC1, 0x81, 0x80], 16),
        ("xoodyak-2-shares", 10, [0xC0, 0xC1, 0x81, 0x80], 88),
        ("ascon-masked-lab-capture", 50, [0xC0, 0xC1, 0xC2, 0x81, 0x80], 36),
    ],
)
def test_lines_parse_and_frame_back(folder, count, words, output_bytes):
    path = sample(f"fobos/{folder}/dinFile.txt")
    vectors = [vector for vector in read_hex_lines(path) if vector]
    assert len(vectors) == count
    for vector, line in zip(vectors, path.read_bytes().split(), strict=True):
        assert sorted(word for word, _ in decode(vector)) == sorted(words)
        assert dict(decode(vector))[EXPECT_OUTPUT] == output_bytes
        assert as_lines(encode(decode(vector), 1)) == line.upper() + b"\n"
