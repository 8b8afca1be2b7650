"""Inputs and NumPy answers for kernels.cl. Each function is named after its kernel."""

import numpy as np

from benchmarks.launch import Launch, seeded


def linear_blur(side=512):
    image = seeded().integers(0, 256, (side, side, 4), np.uint8)
    padded = np.pad(image / 255, [(2, 2), (2, 2), (0, 0)], "edge")
    weights = np.outer(*[[1, 4, 6, 4, 1]] * 2) / 256
    answer = sum(w * padded[y : y + side, x : x + side] for (y, x), w in np.ndenumerate(weights))
    arguments = [image, np.zeros(image.shape, np.float32)]
    return Launch((side, side), (16, 16), arguments, 1, answer, images=(0, 1))


ALL = [linear_blur]
