// Loops that run at the limits of the machine. VECTOR_BYTES and the runtime of
// teams are defined above.

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t integers __attribute__((vector_size(VECTOR_BYTES)));

// Enough to hide the latency of two units, and few enough for 16 registers.
enum { CHAINS = 12, SUMS = 4 };

// What the compiler may neither foresee nor drop.
static volatile float half = 0.5f;
#define KEEP(value) __asm__ volatile("" : : "m"(value) : "memory")

int default_threads(void) { return pl_default_threads(); }

typedef struct job {
  pl_task* task;
  int threads;
  int64_t rounds;
  const integers* memory;
  int64_t length;
} job;

static void share_job(pl_team* team, const void* call) {
  const job* given = call;
  pl_share(team, call, given->task, 0, given->threads, INT64_MAX, false);
}

static bool always(const void* call) { return call; }

// Each thread gets one iteration of the task.
static void run(job given) {
  const pl_program program = {share_job, always, 0};
  pl_lead(&program, &given, given.threads, false);
}

// Returns the number of operations.
#define MULTIPLY_ADD(name, vector, scalar)                                    \
  static void name##_task(const pl_part* part) {                              \
    const int64_t rounds = ((const job*)part->call)->rounds;                  \
    const vector factor = (vector){0} + (scalar)half;                         \
    vector chains[CHAINS];                                                    \
    for (int i = 0; i < CHAINS; ++i) chains[i] = factor + (scalar)i;          \
    for (int64_t i = 0; i < rounds * (part->end - part->begin); ++i) {        \
      _Pragma("unroll") for (int j = 0; j < CHAINS; ++j) {                    \
        chains[j] = chains[j] * factor + factor;                              \
      }                                                                       \
    }                                                                         \
    _Pragma("unroll") for (int i = 0; i < CHAINS; ++i) {                      \
      const vector result = chains[i];                                        \
      KEEP(result);                                                           \
    }                                                                         \
  }                                                                           \
                                                                              \
  double name(int threads, int64_t rounds) {                                  \
    run((job){name##_task, threads, rounds});                                 \
    return 2.0 * (double)(VECTOR_BYTES / sizeof(scalar)) * CHAINS * threads * \
           (double)rounds;                                                    \
  }

MULTIPLY_ADD(multiply_add_float32, floats, float)
MULTIPLY_ADD(multiply_add_float64, doubles, double)

static void read_task(const pl_part* part) {
  const job given = *(const job*)part->call;
  for (int64_t thread = part->begin; thread < part->end; ++thread) {
    const integers* share = given.memory + thread * SUMS * given.length;
    for (int64_t round = 0; round < given.rounds; ++round) {
      integers sums[SUMS] = {0};
      for (int64_t i = 0; i < given.length; ++i) {
#pragma unroll
        for (int j = 0; j < SUMS; ++j) sums[j] |= share[SUMS * i + j];
      }
      const integers result = sums[0] | sums[1] | sums[2] | sums[3];
      KEEP(result);
    }
  }
}

// Each thread reads its share of `bytes`, `rounds` times. Returns the number of
// bytes read.
double read_memory(int threads, int64_t rounds, const void* memory,
                   int64_t bytes) {
  const int64_t length = bytes / VECTOR_BYTES / SUMS / threads;
  run((job){read_task, threads, rounds, memory, length});
  return (double)(length * threads * SUMS * VECTOR_BYTES) * (double)rounds;
}
