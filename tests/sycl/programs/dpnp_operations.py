"""dpnp's common operations agree with NumPy. The arguments, if any, name some of them."""

import sys

import dpnp
import numpy as np

RANDOM = np.random.default_rng(0)
A, B = RANDOM.uniform(0.5, 2, (2, 24, 24)).astype(np.float32)
N = RANDOM.integers(-50, 50, 300).astype(np.int32)

# Each takes the library, two matrices and a vector of integers.
OPERATIONS = {
    "arange": lambda x, a, b, n: x.arange(3, 500, 7),
    "linspace": lambda x, a, b, n: x.linspace(0, 1, 33),
    "eye": lambda x, a, b, n: x.eye(9),
    "full": lambda x, a, b, n: x.full(40, 2.5) + x.zeros(40),
    "arithmetic": lambda x, a, b, n: (a + b) * a - b / a,
    "zeros_from_the_host": lambda x, a, b, n: x.sum((a - a) * b),
    "broadcast": lambda x, a, b, n: a[:, :1] * b[0] + 1,
    "integers": lambda x, a, b, n: (n * 3 + 1) // 4 % 5 ^ n,
    "sqrt_exp_log": lambda x, a, b, n: x.sqrt(a) + x.exp(b) - x.log(a),
    "trigonometry": lambda x, a, b, n: x.sin(a.T) + x.cos(b) + x.tanh(a),
    "power": lambda x, a, b, n: a**b,
    "complex": lambda x, a, b, n: x.abs((a + 1j * b) * (b - 2j)),
    "astype": lambda x, a, b, n: (n.astype(np.float64) / 3).astype(np.int16),
    "where": lambda x, a, b, n: x.where(a > b, a, -b),
    "clip": lambda x, a, b, n: x.clip(n, -5, 9),
    "sum": lambda x, a, b, n: x.sum(a),
    "sum_of_rows": lambda x, a, b, n: x.sum(a, axis=0),
    "mean_and_std": lambda x, a, b, n: x.mean(a) + x.std(b),
    "min_and_max": lambda x, a, b, n: x.max(n) - x.min(n),
    "argmax": lambda x, a, b, n: x.argmax(a, axis=1),
    "any_and_all": lambda x, a, b, n: x.any(n > 48) & x.all(a > 0),
    "cumsum": lambda x, a, b, n: x.cumsum(n),
    "sort": lambda x, a, b, n: x.sort(n),
    "argsort": lambda x, a, b, n: x.argsort(a[0]),
    "unique": lambda x, a, b, n: x.unique(n),
    "mask": lambda x, a, b, n: n[n > 0],
    "nonzero": lambda x, a, b, n: x.nonzero(n > 30)[0],
    "take": lambda x, a, b, n: x.take(a[0], x.abs(n) % 24),
    "transpose": lambda x, a, b, n: a.T.reshape(-1)[::3].copy(),
    "concatenate": lambda x, a, b, n: x.concatenate([a, x.roll(b, 5)]),
    "dot": lambda x, a, b, n: x.dot(a[0], b[1]),
    "matmul": lambda x, a, b, n: x.sum(a @ b, axis=1),
    "solve": lambda x, a, b, n: x.linalg.solve(a + 30 * x.eye(24, dtype=a.dtype), b[0]),
    "norm": lambda x, a, b, n: x.linalg.norm(a),
    "fft": lambda x, a, b, n: x.abs(x.fft.fft(a[0])),
    "histogram": lambda x, a, b, n: x.bincount(x.abs(n)),
}

if __name__ == "__main__":
    on_device = [dpnp.asarray(each) for each in (A, B, N)]
    assert on_device[0].sycl_device.name == "spirvm"
    for name in sys.argv[1:] or OPERATIONS:
        expected = OPERATIONS[name](np, A, B, N)
        got = dpnp.asnumpy(OPERATIONS[name](dpnp, *on_device))
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5, err_msg=name)
        print(name, flush=True)
