// What only C++ has: references, methods, and the standard library's sequences.

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <type_traits>
#include <vector>

#include "harness.h"

using Vector = std::vector<double>;

namespace sizes {
constexpr int kWidth = kColumns;
int used = kCells;
}  // namespace sizes

static Vector Filled(const double* from) { return Vector(from, from + kCells); }

template <typename Function>
static void OnVectors(Function function) {
  Vector x = Filled(a[0]), y = Filled(b[0]);
  function(x, y);
  std::copy(x.begin(), x.end(), a[0]);
  std::copy(y.begin(), y.end(), b[0]);
}

static void Axpy(Vector& x, const Vector& y) {
  for (std::size_t i = 0; i < x.size(); ++i) x[i] += 2 * y[i];
}

static void AxpyOnItself(Vector& x, Vector&) { Axpy(x, x); }

static void Ranges(Vector& x, Vector& y) {
  double sum = 0;
  for (const double value : y) sum += value;
  for (auto& value : x) value = value * 2 + sum;
}

static void RangeOfIntegers(Vector& x, Vector& y) {
  long sum = 0;
  for (const int value : y) sum += value / 2;
  x.back() = static_cast<double>(sum) + x.front();
}

static void RangeOfRows() {
  for (auto& row : a) {
    for (double& value : row) value = std::abs(value) + 1;
  }
}

// The range is found once, whatever becomes of `row`.
static void RangeThatMoves() {
  int row = 0;
  for (int i = 0; i < kRows; ++i) {
    row = i;
    for (double& value : a[row]) value += (row = 3);
  }
}

static void Spans(std::span<double> to, std::span<const double> from) {
  for (std::size_t i = 1; i < std::min(to.size(), from.size()); ++i) {
    to[i] = std::max(from[i - 1], 0.0) - std::clamp(from[i], -1.0, 4.0);
  }
}

static void Tiles(int n) {
  for (int first = 0; first < n; first += 16) {
    for (int i = first; i < std::min(first + 16, n); ++i) {
      for (int j = 0; j < sizes::kWidth; ++j) {
        const double x = a[i][j], y = b[i][j];
        a[i][j] = (x < y ? x : y) + std::sqrt(x * x) + std::floor(j);
      }
    }
  }
}

static void Accumulate(double& sum, const int& count, const double* from) {
  for (int i = 0; i < count; ++i) sum += from[i];
}

static void Referring(double (&to)[kRows][kColumns]) {
  for (int i = 0; i < kRows; ++i) {
    for (int j = 0; j < kColumns; ++j) {
      double& element = to[i][j];
      const bool is_low = element < 0 || !(j % 3);
      element = is_low ? b[i][j] : element + is_low;
    }
  }
}

// The reference leaves through the result of an assignment.
static void Leaking() {
  double sum = 0;
  double& same = (sum = 1);
  for (int i = 0; i < kCells; ++i) sum = a[0][0] + i;
  a[0][1] = same;
}

static void Captured() {
  int last = 0;
  const auto tell = [&] { a[0][0] = last; };
  for (int i = 0; i < kRows; ++i) {
    for (int j = 0; j < kColumns; ++j) b[i][j] = last = i + j;
  }
  tell();
}

// The right side comes first.
static void Ordered() {
  double* to = a[0];
  for (int i = 0; i < kCells - 1;) to[i] = i++;
}

static void Throwing() {
  int last = 0;
  try {
    for (int i = 0; i < kRows; ++i) {
      for (int j = 0; j < kColumns; ++j) b[i][j] = last = i + j;
    }
    if (b[1][1] > 0) throw 1;
    last = 0;
  } catch (int) {
    a[0][0] = last;
  }
}

static void Arrays() {
  static std::array<std::array<double, kColumns>, kRows> grid;
  const std::array<double, 3> weights = {1, 2, 4};
  for (std::size_t i = 0; i < grid.size(); ++i) {
    for (std::size_t j = 0; j < grid[i].size(); ++j) {
      grid[i][j] = a[i][j] * weights[j % 3];
    }
  }
  b[5][6] = grid.at(7).at(8);
}

class Matrix {
 public:
  explicit Matrix(const double* from) : data_(Filled(from)) {}

  int rows() const { return rows_; }
  int columns() const { return columns_; }
  double& operator()(int i, int j) { return data_[i * columns() + j]; }
  double operator()(int i, int j) const { return data_[i * columns_ + j]; }

  void Scale(double by);
  void Store(double* to) const { std::copy(data_.begin(), data_.end(), to); }

 private:
  int rows_ = kRows;
  Vector data_;
  int columns_ = kColumns;
};

void Matrix::Scale(double by) {
  for (int i = 0; i < rows_; ++i) {
    for (int j = 0; j < columns_; ++j) (*this)(i, j) *= by;
  }
}

static void Add(Matrix& to, const Matrix& from) {
  for (int i = 0; i < to.rows(); ++i) {
    for (int j = 0; j < to.columns(); ++j) to(i, j) += from(i, j);
  }
}

static void Matrices() {
  Matrix x(a[0]);
  Add(x, Matrix(b[0]));
  x.Scale(3);
  x.Store(a[0]);
}

struct Base {
  virtual ~Base() = default;
  virtual double Weight() const { return 1; }
  int count = kCells;
  double* to = a[0];
};

struct Derived : Base {
  explicit Derived(double& shift) : shift(shift) {}
  double Weight() const override { return 2; }

  void Shift() {
    for (int i = 0; i < count; ++i) to[i] += shift;
  }

  double& shift;
};

static void Weigh(const Base& base) {
  for (int i = 0; i < sizes::used; ++i) base.to[i] *= base.Weight();
}

struct Particle {
  double position, speed;
};

static void Move() {
  std::vector<Particle> particles(kCells, {1, 2});
  for (Particle& particle : particles) particle.position += particle.speed;
  a[0][0] = particles.at(9).position;
}

using Nested = std::vector<Vector>;

static void Transposed(Nested& to, const Nested& from) {
  for (std::size_t i = 0; i < to.size(); ++i) {
    for (std::size_t j = 0; j < to[0].size(); ++j) to[i][j] += from[j][i];
  }
}

static void Ragged(Nested& rows) {
  for (auto& row : rows) {
    for (double& value : row) value = value * 2 + 1;
  }
}

static void NestedVectors(std::size_t last_size) {
  Nested x(30, Vector(a[0], a[0] + 40)), y(40, Vector(b[0], b[0] + 30));
  Transposed(x, y);
  x.at(29).resize(last_size);
  Ragged(x);
  std::copy(x.at(29).begin(), x.at(29).end(), a[0]);
}

template <typename T>
static void Double(T* values) {
  for (int i = 0; i < kCells; ++i) values[i] *= 2;
}

static constexpr int Squares(int count) {
  int sum = 0;
  for (int i = 0; i < count; ++i) sum += i * i;
  return sum;
}

static constexpr double Factor() {
  return std::is_constant_evaluated() ? 2 : 3;
}

static void Scaled(std::span<double> values) {
  for (double& value : values) {
    constexpr double kFactor = Factor();
    value *= kFactor;
  }
}

static thread_local Vector weights((a[0][0] += 7, kCells));

static void Weighted(double* x, bool has_weights) {
  for (int i = 0; i < kCells; ++i) x[i] += has_weights ? weights[i] : 1;
}

int main() {
  static_assert(Squares(3) == 5);
  RUN(1, OnVectors(Axpy));
  RUN(0, OnVectors(AxpyOnItself));
  RUN(1, OnVectors(Ranges));
  RUN(1, OnVectors(RangeOfIntegers));
  RUN(1, RangeOfRows());
  RUN(1, RangeThatMoves());
  RUN(1, Spans({a[0], kCells}, {b[0], kCells - 9}));
  RUN(0, Spans({a[0], kCells}, {a[0], kCells}));
  RUN(1, Tiles(kRows - 1));
  RUN(1, Accumulate(a[0][0], sizes::used, b[0]));
  RUN(0, Accumulate(b[3][0], sizes::used, b[0]));
  RUN(1, Referring(a));
  RUN(1, Leaking());
  RUN(1, Captured());
  RUN(0, Ordered());
  RUN(1, Throwing());
  RUN(1, Arrays());
  RUN(2, Matrices());
  RUN(1, Derived(b[0][1]).Shift());
  RUN(0, Derived(a[0][1]).Shift());
  RUN(0, Weigh(Derived(b[0][1])));
  RUN(1, Move());
  RUN(2, NestedVectors(40));
  RUN(1, NestedVectors(50));
  RUN(0, Scaled({a[0], kCells}));
  RUN(0, Weighted(b[0], sizes::used == 0));
  RUN(0, Double(a[0]));
  RUN(0, a[0][0] = Squares(sizes::used / 4));
}
