"""The masks that gradfuse's dropout must draw, computed apart from the compiler."""


def philox(counter, key):
    """Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"."""
    (a, b, c, d), (high, low) = counter, divmod(key % 2**64, 2**32)
    for _ in range(10):
        first, second = divmod(0xD2511F53 * a, 2**32), divmod(0xCD9E8D57 * c, 2**32)
        a, b, c, d = second[0] ^ b ^ low, second[1], first[0] ^ d ^ high, first[1]
        low, high = (low + 0x9E3779B9) % 2**32, (high + 0xBB67AE85) % 2**32
    return [a, b, c, d]


def dropout_mask(count, keep_prob, seed, step, stream):
    """Whether each of the first `count` elements is kept. One counter serves four elements."""
    words = (philox([at // 4, 0, step, stream], seed)[at % 4] for at in range(count))
    return [word < keep_prob * 2**32 for word in words]
