"""Inputs and NumPy answers for kernels.cl. Each function is named after its kernel."""

import numpy as np

from benchmarks.launch import Launch, seeded

f32, i32, u32, u8 = np.float32, np.int32, np.uint32, np.uint8


def bitonic_sort(n=1 << 15):
    keys = seeded().integers(0, 1 << 32, n, u32)
    return Launch((n,), (256,), [keys, 1024], 0, np.sort(keys.reshape(-1, 256)))


def insertion_sort(n=1 << 13):
    keys = seeded().integers(-(1 << 15), 1 << 15, (n, 24), np.int16)
    return Launch((n,), (64,), [keys], 0, np.sort(keys))


def binary_search(n=1 << 16):
    keys, wanted = seeded().integers(0, 1 << 30, (2, n), i32)
    keys.sort()
    arguments = [i32(n), keys, wanted, np.zeros(n, i32)]
    return Launch((n,), (256,), arguments, 3, np.searchsorted(keys, wanted))


def find_word(n=1 << 14):
    word = np.frombuffer(b"abcab", u8).copy()
    text = seeded().integers(ord("a"), ord("d"), n * 64 + len(word) - 1, u8)
    hits = (np.lib.stride_tricks.sliding_window_view(text, len(word)) == word).all(1).reshape(n, 64)
    found = np.where(hits.any(1), hits.argmax(1) + 64 * np.arange(n), -1)
    return Launch((n,), (64,), [text, word, i32(len(word)), np.zeros(n, i32)], 3, found)


def blur(side=192):
    image = seeded().integers(0, 256, (side, side, 4), u8)
    padded = np.pad(image, [(2, 2), (2, 2), (0, 0)], "edge").astype(int)
    total = sum(padded[y : y + side, x : x + side] for y in range(5) for x in range(5))
    return Launch((side, side), (16, 16), [image, np.zeros_like(image)], 1, total // 25)


def heat(side=64):
    field = seeded().random((side, side, side))
    around = sum(np.roll(field, shift, axis) for shift in (1, -1) for axis in range(3))
    after, inside = field.copy(), (slice(1, -1),) * 3
    after[inside] += 0.125 * (around - 6 * field)[inside]
    return Launch((side,) * 3, (8, 8, 4), [field, np.zeros_like(field)], 1, after)


def bounce(n=1 << 14, steps=48):
    rng = seeded()
    fields = [("position", i32), ("speed", i32), ("bounces", np.uint16), ("kind", u8)]
    balls = np.zeros(n, np.dtype(fields, align=True))
    balls["position"] = position = rng.integers(0, 1000, n)
    balls["speed"] = speed = rng.integers(-50, 50, n)
    balls["kind"] = kind = rng.integers(0, 4, n)
    bounces = np.zeros(n, int)
    for _ in range(steps):
        speed = speed - np.choose(
            kind, [3, 1 + np.sign(speed) * (abs(speed) // 16), position >> 6, 0]
        )
        hit = position + speed < 0
        position, speed = abs(position + speed), np.where(hit, -speed, speed)
        bounces += hit
    return Launch((n,), (64,), [i32(steps), balls, np.zeros(n, i32)], 2, position * 256 + bounces)


def pendulum(n=1 << 12, steps=200):
    start = seeded().uniform(-2, 2, n)
    angle, speed = start.copy(), np.zeros(n)
    for _ in range(steps):
        speed -= 0.01 * (np.sin(angle) + 0.1 * speed / np.sqrt(1 + speed * speed))
        angle += 0.01 * speed
    return Launch((n,), (64,), [i32(steps), start], 1, angle)


def contend(n=1 << 18):
    x, cell = seeded().random(n, f32), np.arange(n) * 7 % 16
    largest = np.zeros(16, f32)
    np.maximum.at(largest, cell, x)
    answer = np.concatenate([largest.view(u32), np.bincount(cell).astype(u32)])
    return Launch((n,), (256,), [x, np.zeros(32, u32)], 1, answer)


def collatz(n=1 << 14):
    value, steps = np.arange(1, n + 1), np.zeros(n, int)
    while (live := value != 1).any():
        value = np.where(live, np.where(value & 1, 3 * value + 1, value // 2), 1)
        steps += live
    return Launch((n,), (64,), [np.zeros(n, i32)], 0, steps)


def find_root(n=1 << 16):
    rng = seeded()
    node = np.arange(n)
    parent = np.maximum(node - rng.integers(1, 64, n), 0)
    parent = np.where(rng.random(n) < 1 / 32, node, parent)
    label = rng.permutation(n)
    shuffled = np.empty(n, i32)
    shuffled[label] = label[parent]
    root = shuffled
    while (root != root[root]).any():
        root = root[root]
    return Launch((n,), (256,), [shuffled, np.zeros(n, i32)], 1, root)


def shuffle_table(n=8, rounds=50_000):
    start, answer = seeded().integers(0, 1 << 32, n, u32), []
    for total in start.tolist():
        table, j = list(range(256)), 0
        for i in (count % 256 for count in range(rounds)):
            was = table[i]
            j = (j + was + (total >> 24)) % 256
            table[i], table[j] = table[j], was
            total = (total * 31 + table[(was + table[i]) % 256]) % (1 << 32)
        answer.append(total)
    return Launch((n,), (1,), [i32(rounds), start], 1, np.array(answer))


def scatter(n=1 << 20):
    place, values = seeded().permutation(n).astype(i32), seeded().random(n, f32)
    return Launch((n,), (256,), [place, values, np.zeros(n, f32)], 2, values[place.argsort()])


def scan_in_place(n=1 << 18):
    data = seeded().integers(0, 1000, n, u32)
    return Launch((n,), (256,), [data], 0, data.reshape(-1, 256).cumsum(1))


def sub_group_sums(n=1 << 20):
    data = seeded().integers(0, 1000, n, u32)
    return Launch((n,), (256,), [data, np.zeros(n // 256, u32)], 1, data.reshape(-1, 256).sum(1))


ALL = [
    bitonic_sort,
    insertion_sort,
    binary_search,
    find_word,
    blur,
    heat,
    bounce,
    pendulum,
    contend,
    collatz,
    find_root,
    shuffle_table,
    scatter,
    scan_in_place,
    sub_group_sums,
]
