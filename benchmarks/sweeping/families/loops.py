"""Loops in C, as application code has them."""

import torch
from torch import randn, zeros

from benchmarks.sweeping.c_program import Loops, c_program
from benchmarks.sweeping.program import Size

_LENGTH = Size(16, 1 << 23)
_SIDE = Size(4, 4096)
# The plain compiler takes up to a second for this many steps.
_WORK = 1 << 27


@c_program(
    m=Size(1, 2048),
    k=Size(1, 1 << 16),
    n=Size(1, 2048),
    tensors="m*k k*n m*n",
    work="m*k*n",
    operations=_WORK,
)
def c_product(m: int, k: int, n: int) -> Loops:
    body = """
      for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
          real sum = 0;
          for (int p = 0; p < k; p++) sum += a[i * k + p] * b[p * n + j];
          c[i * n + j] = sum;
        }"""
    return Loops(body, {"a": randn(m, k), "b": randn(k, n), "c": zeros(m, n)})


@c_program(m=_SIDE, n=_SIDE)
def c_matrix_vector(m: int, n: int) -> Loops:
    body = """
      for (int i = 0; i < m; i++) {
        y[i] = 0;
        for (int j = 0; j < n; j++) y[i] += a[i * n + j] * x[j];
      }"""
    return Loops(body, {"a": randn(m, n), "x": randn(n), "y": zeros(m)})


@c_program(
    steps=Size(1, 4096),
    n=Size(8, 2048),
    tensors="n*n",
    work="steps*n*n",
    operations=_WORK // 2,
)
def c_stencil(steps: int, n: int) -> Loops:
    body = """
      for (int t = 0; t < steps; t++) {
        for (int i = 1; i < n - 1; i++)
          for (int j = 1; j < n - 1; j++)
            b[i * n + j] = (a[(i - 1) * n + j] + a[(i + 1) * n + j] +
                            a[i * n + j - 1] + a[i * n + j + 1]) / 4;
        for (int i = 1; i < n - 1; i++)
          for (int j = 1; j < n - 1; j++) a[i * n + j] = b[i * n + j];
      }"""
    return Loops(body, {"a": torch.rand(n, n), "b": zeros(n, n)})


@c_program(
    n=_LENGTH, taps=Size(2, 256), tensors="n", work="n*taps", operations=_WORK
)
def c_filter(n: int, taps: int) -> Loops:
    body = """
      for (int i = 0; i < n; i++) {
        real sum = 0;
        for (int t = 0; t < taps; t++) sum += w[t] * x[i + t];
        y[i] = sum;
      }"""
    return Loops(body, {"x": randn(n + taps), "w": randn(taps), "y": zeros(n)})


@c_program(n=_LENGTH)
def c_triad(n: int) -> Loops:
    body = "for (int i = 0; i < n; i++) a[i] = b[i] + 3 * c[i];"
    return Loops(body, {"a": zeros(n), "b": randn(n), "c": randn(n)})


@c_program(n=_LENGTH)
def c_conditions(n: int) -> Loops:
    body = """
      real total = 0;
      for (int i = 0; i < n; i++) {
        if (x[i] > y[i]) {
          z[i] = x[i] - y[i];
          total += z[i];
        } else if (x[i] < 0) {
          z[i] = x[i] * y[i];
        }
      }
      result[0] = total;"""
    return Loops(
        body, {"x": randn(n), "y": randn(n), "z": zeros(n), "result": zeros(1)}
    )


@c_program(m=_SIDE, n=_SIDE, elements=1 << 22)
def c_softmax(m: int, n: int) -> Loops:
    body = """
      for (int i = 0; i < m; i++) {
        real most = x[i * n], sum = 0;
        for (int j = 1; j < n; j++)
          if (x[i * n + j] > most) most = x[i * n + j];
        for (int j = 0; j < n; j++) {
          y[i * n + j] = EXP(x[i * n + j] - most);
          sum += y[i * n + j];
        }
        for (int j = 0; j < n; j++) y[i * n + j] /= sum;
      }"""
    return Loops(body, {"x": randn(m, n), "y": zeros(m, n)})


@c_program(m=_SIDE, n=_SIDE)
def c_column_means(m: int, n: int) -> Loops:
    body = """
      for (int j = 0; j < n; j++) {
        real sum = 0;
        for (int i = 0; i < m; i++) sum += x[i * n + j];
        mean[j] = sum / m;
      }"""
    return Loops(body, {"x": randn(m, n), "mean": zeros(n)})


@c_program(m=_SIDE, n=_SIDE)
def c_transpose(m: int, n: int) -> Loops:
    body = """
      for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) y[j * m + i] = x[i * n + j];"""
    return Loops(body, {"x": randn(m, n), "y": zeros(n, m)})


@c_program(m=_SIDE, n=_SIDE)
def c_smoothing(m: int, n: int) -> Loops:
    body = """
      for (int i = 0; i < m; i++)
        for (int j = 1; j < n; j++)
          y[i * n + j] = (y[i * n + j - 1] + x[i * n + j]) / 2;"""
    return Loops(body, {"x": randn(m, n), "y": zeros(m, n)})


@c_program(m=_SIDE, n=_SIDE)
def c_row_pointers(m: int, n: int) -> Loops:
    body = """
      real *from[m], *to[m];
      for (int i = 0; i < m; i++) from[i] = x + i * n, to[i] = y + i * n;
      for (int i = 1; i < m - 1; i++)
        for (int j = 1; j < n - 1; j++)
          to[i][j] = (from[i - 1][j] + from[i + 1][j] + from[i][j - 1]) / 3;"""
    return Loops(body, {"x": randn(m, n), "y": zeros(m, n)})


@c_program(n=_LENGTH)
def c_gather(n: int) -> Loops:
    body = "for (int i = 0; i < n; i++) y[i] = 2 * x[at[i]];"
    at = torch.randint(n, (n,), dtype=torch.int32)
    return Loops(body, {"at": at, "x": randn(n), "y": zeros(n)})


@c_program(m=Size(4, 1 << 18), n=Size(1, 512), elements=1 << 22)
def c_sparse_rows(m: int, n: int) -> Loops:
    body = """
      for (int i = 0; i < m; i++) {
        real sum = 0;
        for (int k = start[i]; k < start[i + 1]; k++)
          sum += a[k] * x[column[k]];
        y[i] = sum;
      }"""
    arrays = {
        "start": torch.randint(m * n, (m + 1,)).sort().values.int(),
        "column": torch.randint(m, (m * n,), dtype=torch.int32),
    }
    return Loops(
        body, arrays | {"a": randn(m * n), "x": randn(m), "y": zeros(m)}
    )


@c_program(n=_LENGTH)
def c_moving_pointers(n: int) -> Loops:
    body = "for (real* end = y + n; y != end; x += 2) *y++ = x[0] * x[1];"
    return Loops(body, {"x": randn(n, 2), "y": zeros(n)})


@c_program(n=_LENGTH)
def c_complex(n: int) -> Loops:
    body = """
      pair *from = (pair*)x, *to = (pair*)y;
      for (int i = 0; i < n; i++) to[i] = from[i] * from[i] + 1;"""
    return Loops(body, {"x": randn(n, 2), "y": zeros(n, 2)})


@c_program(n=Size(8, 4096))
def c_forces(n: int) -> Loops:
    body = """
      for (int i = 0; i < n; i++) {
        real sum = 0;
        for (int j = 0; j < n; j++) {
          real dx = x[j] - x[i], dy = y[j] - y[i];
          real square = dx * dx + dy * dy + 1;
          sum += dx / (square * SQRT(square));
        }
        force[i] = sum;
      }"""
    return Loops(body, {"x": randn(n), "y": randn(n), "force": zeros(n)})


@c_program(m=_SIDE, n=_SIDE)
def c_work_row(m: int, n: int) -> Loops:
    body = """
      real row[n];
      for (int i = 1; i < m - 1; i++) {
        memcpy(row, x + i * n, n * sizeof(real));
        for (int j = 0; j < n; j++)
          row[j] += x[(i - 1) * n + j] + x[(i + 1) * n + j];
        for (int j = 1; j < n - 1; j++)
          y[i * n + j] = row[j - 1] + row[j] + row[j + 1];
      }"""
    return Loops(body, {"x": randn(m, n), "y": zeros(m, n)})


@c_program(
    n=Size(1, 1024),
    heads=Size(1, 16),
    d=Size(4, 128),
    tensors="n*heads*d heads*n*n",
    work="n*n*heads*d",
    operations=_WORK,
)
def c_head_scores(n: int, heads: int, d: int) -> Loops:
    body = """
      const int width = heads * d, stride = 2 * width;
      for (int t = 0; t < n; t++)
        for (int h = 0; h < heads; h++)
          for (int s = 0; s <= t; s++) {
            real sum = 0;
            for (int i = 0; i < d; i++)
              sum += x[t * stride + h * d + i] *
                     x[s * stride + width + h * d + i];
            y[(h * n + t) * n + s] = sum;
          }"""
    return Loops(body, {"x": randn(n, 2, heads, d), "y": zeros(heads, n, n)})
