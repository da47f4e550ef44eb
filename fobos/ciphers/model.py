"""What a reference model offers. Every string is a matrix of traces x bytes."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

_JOINED_BYTES = 1 << 20  # of input; beyond that, joining batches saves no time and takes memory


def _same_length(size: int) -> int:
    return size


@dataclass(frozen=True)
class Cipher:
    """A reference model of an authenticated cipher, against which a core's outputs are checked.

    Its functions work on whole batches: every argument and result is a uint8 array of traces x
    bytes. A package offers a model as an entry point in the group `fobos.ciphers`, and a core then
    names it as its `cipher`.

    Args:
        key_bytes: The size of the key.
        nonce_bytes: The size of the nonce.
        tag_bytes: The size of the tag.
        block_bytes: The size of a block of the message.
        encrypt: `encrypt(key, nonce, ad, plaintext)` returns the ciphertext and the tag.
        hash: `hash(message)` returns the digest. Only a core that also hashes needs it.
        decrypt: `decrypt(key, nonce, ad, ciphertext, tag)` returns the plaintext that a core gives,
            even for a wrong tag. Only a cipher whose plaintext depends on the tag needs it.
        ciphertext_bytes: Maps the length of a plaintext to that of its ciphertext. Only a cipher
            that pads needs it.

    Examples:
        >>> import numpy as np
        >>> from fobos.ciphers import Cipher
        >>> def encrypt(key, nonce, ad, plaintext):
        ...     return plaintext ^ key, key ^ nonce
        >>> model = Cipher(key_bytes=1, nonce_bytes=1, tag_bytes=1, block_bytes=1, encrypt=encrypt)
        >>> one = np.ones((1, 1), np.uint8)
        >>> [part.tolist() for part in model.encrypt(5 * one, one, one, 3 * one)]
        [[[6]], [[4]]]
    """

    key_bytes: int
    nonce_bytes: int
    tag_bytes: int
    block_bytes: int
    encrypt: Callable[[Bytes, Bytes, Bytes, Bytes], tuple[Bytes, Bytes]]
    hash: Callable[[Bytes], Bytes] | None = None
    decrypt: Callable[[Bytes, Bytes, Bytes, Bytes, Bytes], Bytes] | None = None
    ciphertext_bytes: Callable[[int], int] = _same_length

    @property
    def expands(self) -> bool:
        """Whether a ciphertext may be longer than its plaintext."""
        return self.ciphertext_bytes is not _same_length

    def encrypt_each(self, batches: Sequence[Sequence[Bytes]]) -> Iterator[tuple[Bytes, Bytes]]:
        """Neighbours of one shape share a call, since much of a call's cost is fixed."""
        for _, group in itertools.groupby(batches, lambda strings: [one.shape for one in strings]):
            alike = list(group)
            most = max(_JOINED_BYTES // (1 + sum(string.size for string in alike[0])), 1)
            for first in range(0, len(alike), most):
                some = alike[first : first + most]
                texts, tags = self.encrypt(*map(np.concatenate, zip(*some, strict=True)))
                yield from zip(np.split(texts, len(some)), np.split(tags, len(some)), strict=True)


@dataclass(frozen=True)
class BlockCipher:
    """A reference model of a block cipher, for a core with FOBOS's plain block interface.

    A package offers it as an entry point in the group `fobos.ciphers`, as it does a `Cipher`.

    Args:
        key_bytes: The size of the key.
        block_bytes: The size of a block.
        encrypt: `encrypt(key, block)` returns the encrypted block. All three are uint8 arrays of
            traces x bytes.

    Examples:
        >>> import numpy as np
        >>> from fobos.ciphers import BlockCipher, aes
        >>> model = BlockCipher(key_bytes=16, block_bytes=16, encrypt=aes.encrypt)
        >>> zeros = np.zeros((1, 16), np.uint8)
        >>> model.encrypt(zeros, zeros).tobytes().hex()
        '66e94bd4ef8a2c3b884cfa59ca342b2e'
    """

    key_bytes: int
    block_bytes: int
    encrypt: Callable[[Bytes, Bytes], Bytes]

    def block_by_block(self) -> Cipher:
        """As a cipher for whole blocks, with neither nonce nor tag."""

        def encrypt(key: Bytes, _: Bytes, __: Bytes, text: Bytes) -> tuple[Bytes, Bytes]:
            keys = np.repeat(key, text.shape[1] // self.block_bytes, axis=0)
            blocks = self.encrypt(keys, text.reshape(-1, self.block_bytes))
            return blocks.reshape(text.shape), text[:, :0]

        return Cipher(self.key_bytes, 0, 0, self.block_bytes, encrypt)
