// The threads of a call, for C regions, libraries and Python alike.
//
// The caller leads. It deals each kernel's iterations out in even shares, works
// on its own, and then takes what others have not begun. So it waits only for
// work in progress, and never for a worker that is asleep, late or missing.

// Iterations of a kernel, for one thread.
typedef struct pl_part {
  const void* call;
  const int64_t* values;  // Of the loops and lets around the kernel.
  char* locals;           // The thread's own arena.
  int32_t thread;
  int64_t begin, end;
} pl_part;

typedef void pl_task(const pl_part* part);

enum {
  PL_MOST_WORKERS = 1024,
  PL_MOST_IDLE_TEAMS = 64,
  // Threads spin for about half a millisecond before they sleep. A worker that
  // has slept this long ends, so that it keeps no finished program alive.
  PL_ROUNDS_OF_SPINNING = 128,
  PL_PAUSES_A_ROUND = 128,
  PL_IDLE_SECONDS = 1,
  // Of an uneven kernel, a thread takes this fraction of what a share has left.
  PL_CHUNKS_AHEAD = 16,
  // A worker that runs out helps only its neighbours.
  PL_SHARES_IN_REACH = 8
};

// In instructions. A smaller share takes less time than to hand it out and to
// wait for it. Tests define a smaller one, to put small kernels on threads.
#ifndef PL_LEAST_SHARE
#define PL_LEAST_SHARE 4096
#endif
// In a kernel this long, cores that differ in speed drift apart.
#define PL_UNEVEN_WORK 65536

enum { PL_ABSENT, PL_AWAKE, PL_ASLEEP, PL_ENDED };

// Two cache lines, since CPUs fetch them in pairs.
#define PL_APART __attribute__((aligned(128)))

typedef struct pl_worker {
  // The iterations of its share that nobody has taken; -1 dismisses it. Whoever
  // lowers this holds up the kernel, and may then read the team's fields.
  int64_t left PL_APART;
  int32_t state PL_APART;
  uint64_t handle;
  struct pl_team* team;
} pl_worker;

typedef struct pl_team {
  // The kernel at hand.
  pl_task* task;
  const int64_t* values;
  int64_t count;
  int32_t shares;
  bool is_balanced;

  // The call at hand.
  const void* call;
  void (*execute)(struct pl_team* team, const void* call);
  int32_t threads;
  uint32_t mode;
  char* locals;
  int64_t local_bytes;  // For each thread.

  int64_t pending PL_APART;  // Iterations that have not been reported done.
  uint32_t exceptions;       // What the workers have raised,
  int error;                 // and left in errno.

  int64_t locals_size PL_APART;
  int64_t process;  // The one that has the workers.
  int32_t hired;    // No worker from this one on has ever been started.
  int32_t default_threads;
  bool is_borrowed;  // Whether its workers are those of an OpenMP team.
  pl_worker workers[PL_MOST_WORKERS];  // The first is the caller.
} pl_team;

// What a printed graph asks for.
typedef struct pl_program {
  void (*execute)(pl_team* team, const void* call);
  bool (*wants_team)(const void* call);
  int64_t local_bytes;
} pl_program;

// All generated files of a program or library have these in common. The number
// in the name changes with the layout of a team.
__attribute__((weak, visibility("hidden"))) struct pl_idle_teams {
  pl_team* teams[2][PL_MOST_IDLE_TEAMS];  // By `is_borrowed`.
  bool is_closed;
} pl_idle __asm__("polyloom.idle.1");

// Waiting

// Until `*word` is zero, or until it is not. False if `self` has ended instead.
static bool pl_await(pl_worker* self, const int64_t* word, bool is_zero,
                     int64_t seconds) {
  while (true) {
    for (int round = 0; round < PL_ROUNDS_OF_SPINNING; ++round) {
      for (int i = 0; i < PL_PAUSES_A_ROUND; ++i) {
        if ((__atomic_load_n(word, __ATOMIC_ACQUIRE) == 0) == is_zero) {
          return true;
        }
        pl_pause();
      }
      pl_system(PL_SYS_YIELD, 0, 0, 0, 0);
    }
    int32_t asleep = PL_ASLEEP;
    __atomic_store_n(&self->state, asleep, __ATOMIC_SEQ_CST);
    if ((__atomic_load_n(word, __ATOMIC_SEQ_CST) == 0) != is_zero &&
        !pl_sleep(&self->state, asleep, seconds) &&
        __atomic_compare_exchange_n(&self->state, &asleep, PL_ENDED, false,
                                    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
      return false;
    }
    __atomic_store_n(&self->state, PL_AWAKE, __ATOMIC_SEQ_CST);
  }
}

PL_ANY_CPU static void pl_wake(pl_worker* worker) {
  int32_t state = __atomic_load_n(&worker->state, __ATOMIC_SEQ_CST);
  if (state == PL_ASLEEP &&
      __atomic_compare_exchange_n(&worker->state, &state, PL_AWAKE, false,
                                  __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
    pl_end_sleep(&worker->state);
  }
}

// Working

static inline int64_t pl_share_begin(const pl_team* team, int32_t owner) {
  const int64_t longer = team->count % team->shares;
  return team->count / team->shares * owner + (owner < longer ? owner : longer);
}

// Takes the next iterations of the share of `owner`, if any are left.
static bool pl_take(pl_team* team, int32_t owner, pl_part* part) {
  int64_t* share = &team->workers[owner].left;
  int64_t left = __atomic_load_n(share, __ATOMIC_ACQUIRE);
  int64_t size;
  do {
    if (left <= 0) return false;
    size = left;
    if (__atomic_load_n(&team->is_balanced, __ATOMIC_RELAXED)) {
      size = left < PL_CHUNKS_AHEAD ? 1 : left / PL_CHUNKS_AHEAD;
    }
  } while (!__atomic_compare_exchange_n(share, &left, left - size, true,
                                        __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE));
  part->begin = pl_share_begin(team, owner + 1) - left;
  part->end = part->begin + size;
  return true;
}

// Runs `part`, and then what is left of `reach` shares from the thread's own
// on. Returns the number of iterations.
static int64_t pl_work(pl_team* team, pl_part part, int32_t reach) {
  part.call = team->call;
  part.values = team->values;
  part.locals = (char*)((uint64_t)team->locals +
                        (uint64_t)(part.thread * team->local_bytes));
  int64_t done = 0;
  for (int32_t next = 0;;) {
    if (part.begin < part.end) team->task(&part);
    done += part.end - part.begin;
    while (!pl_take(team, (part.thread + next) % team->shares, &part)) {
      if (++next == reach || next == team->shares) return done;
    }
  }
}

// Works until it is dismissed, or has been idle for a limit of seconds.
static void pl_serve(pl_team* team, int32_t thread, int64_t seconds) {
  pl_worker* self = &team->workers[thread];
  int* error = pl_errno();
  while (pl_await(self, &self->left, false, seconds) &&
         __atomic_load_n(&self->left, __ATOMIC_RELAXED) >= 0) {
    pl_part part = {0, 0, 0, thread, 0, 0};
    if (!pl_take(team, thread, &part)) continue;
    pl_set_mode(team->mode);
    *error = 0;
    const int64_t done = pl_work(team, part, PL_SHARES_IN_REACH);
    const uint32_t raised = pl_mode() & ~team->mode & PL_EXCEPTIONS;
    if (raised) __atomic_fetch_or(&team->exceptions, raised, __ATOMIC_RELAXED);
    if (*error) __atomic_store_n(&team->error, *error, __ATOMIC_RELAXED);
    if (__atomic_sub_fetch(&team->pending, done, __ATOMIC_SEQ_CST) == 0) {
      pl_wake(&team->workers[0]);
    }
  }
}

__attribute__((unused)) static inline bool pl_pays_to_share(int64_t work) {
  return work >= 2 * PL_LEAST_SHARE;
}

// Runs `count` iterations of a kernel, which take about `work` instructions in
// all, on as many threads as that keeps busy.
__attribute__((noinline, unused)) static void pl_share(
    pl_team* team, const void* call, pl_task* task, const int64_t* values,
    int64_t count, int64_t work, bool is_balanced) {
  if (count <= 0) return;
  pl_part part = {call, values, team ? team->locals : 0, 0, 0, count};
  if (!team || team->threads == 1 || count == 1 || !pl_pays_to_share(work)) {
    task(&part);
    return;
  }
  int32_t shares = count < team->threads ? (int32_t)count : team->threads;
  if (work / PL_LEAST_SHARE < shares) shares = (int32_t)(work / PL_LEAST_SHARE);
  is_balanced = is_balanced || work >= PL_UNEVEN_WORK;
  team->task = task;
  team->values = values;
  team->count = count;
  team->shares = shares;
  __atomic_store_n(&team->is_balanced, is_balanced, __ATOMIC_RELAXED);
  __atomic_store_n(&team->pending, count, __ATOMIC_RELAXED);
  const int64_t size = count / shares, longer = count % shares;
  for (int32_t i = 0; i < shares; ++i) {
    __atomic_store_n(&team->workers[i].left, size + (i < longer),
                     __ATOMIC_RELEASE);
  }
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  for (int32_t i = 1; i < shares; ++i) pl_wake(&team->workers[i]);
  part.end = 0;
  const int64_t done = pl_work(team, part, shares);
  if (__atomic_sub_fetch(&team->pending, done, __ATOMIC_SEQ_CST) != 0) {
    pl_await(&team->workers[0], &team->pending, true, 0);
  }
}

// Workers

static void* pl_run_worker(void* data) {
  pl_worker* self = (pl_worker*)data;
  const int32_t thread = (int32_t)(self - self->team->workers);
  pl_move_to_place(thread);
  pl_serve(self->team, thread, PL_IDLE_SECONDS);
  return 0;
}

// A child of fork has the team, but none of its threads.
PL_ANY_CPU static void pl_forget_workers_of_parent(pl_team* team) {
  const int64_t process = pl_system(PL_SYS_GETPID, 0, 0, 0, 0);
  if (team->process == process) return;
  team->process = process;
  for (int32_t i = 1; i < team->hired; ++i) team->workers[i].state = PL_ABSENT;
}

// Starts a worker, which inherits the blocked signals. They also keep handlers
// from finding it half made.
static bool pl_start(pl_team* team, int32_t thread) {
  const int error = *pl_errno();
  const pl_signals mask = pl_block_signals();
  pl_worker* worker = &team->workers[thread];
  if (worker->state == PL_ENDED) pl_await_thread(worker->handle);
  if (team->hired <= thread) team->hired = thread + 1;
  worker->team = team;
  worker->state = PL_AWAKE;
  const bool has_started =
      pl_create_thread(&worker->handle, 0, pl_run_worker, worker) == 0;
  if (!has_started) worker->state = PL_ABSENT;
  *pl_errno() = error;
  pl_restore_signals(&mask);
  return has_started;
}

// Starts the workers that are missing. The call does without those that the
// system refuses.
static void pl_hire(pl_team* team) {
  pl_forget_workers_of_parent(team);
  for (int32_t i = 1; i < team->threads; ++i) {
    const int32_t state =
        __atomic_load_n(&team->workers[i].state, __ATOMIC_ACQUIRE);
    if ((state == PL_ABSENT || state == PL_ENDED) && !pl_start(team, i)) {
      team->threads = i;
    }
  }
}

PL_ANY_CPU static void pl_dismiss(pl_team* team, int32_t threads) {
  for (int32_t i = 1; i < threads; ++i) {
    __atomic_store_n(&team->workers[i].left, -1, __ATOMIC_SEQ_CST);
    pl_wake(&team->workers[i]);
  }
}

// Each thread of a borrowed team runs this.
static void pl_run_borrowed(void* data) {
  pl_team* team = (pl_team*)data;
  const int32_t thread = pl_omp_thread();
  if (thread == 0) {
    team->threads = pl_omp_threads();
    team->execute(team, team->call);
    pl_dismiss(team, team->threads);
    return;
  }
  const uint32_t mode = pl_mode();
  pl_serve(team, thread, 0);
  __atomic_store_n(&team->workers[thread].left, 0, __ATOMIC_RELAXED);
  pl_set_mode(mode);
}

// Teams

PL_ANY_CPU static void pl_disband(pl_team* team) {
  pl_forget_workers_of_parent(team);
  pl_dismiss(team, team->hired);
  for (int32_t i = 1; i < team->hired; ++i) {
    const pl_worker* worker = &team->workers[i];
    if (__atomic_load_n(&worker->state, __ATOMIC_ACQUIRE) != PL_ABSENT) {
      pl_await_thread(worker->handle);
    }
  }
  pl_unmap(team->locals, team->locals_size);
  pl_unmap(team, sizeof *team);
}

// No worker outlives the code that it runs, which dlclose may remove.
PL_ANY_CPU __attribute__((destructor)) static void pl_disband_all(void) {
  __atomic_store_n(&pl_idle.is_closed, true, __ATOMIC_RELAXED);
  for (int i = 0; i < 2 * PL_MOST_IDLE_TEAMS; ++i) {
    pl_team* team =
        __atomic_exchange_n(&pl_idle.teams[i % 2][i / 2], 0, __ATOMIC_ACQUIRE);
    if (team) pl_disband(team);
  }
}

// Each call that is in progress has a team of its own. Null without memory.
static pl_team* pl_take_team(bool is_borrowed) {
  for (int i = 0; i < PL_MOST_IDLE_TEAMS; ++i) {
    pl_team* team = __atomic_exchange_n(&pl_idle.teams[is_borrowed][i], 0,
                                        __ATOMIC_ACQUIRE);
    if (team) return team;
  }
  pl_team* team = (pl_team*)pl_map(sizeof *team);
  if (team) {
    team->is_borrowed = is_borrowed;
    team->default_threads = pl_default_threads();
  }
  return team;
}

static void pl_return_team(pl_team* team) {
  const bool is_closed = __atomic_load_n(&pl_idle.is_closed, __ATOMIC_RELAXED);
  for (int i = 0; !is_closed && i < PL_MOST_IDLE_TEAMS; ++i) {
    pl_team* none = 0;
    if (__atomic_compare_exchange_n(&pl_idle.teams[team->is_borrowed][i], &none,
                                    team, false, __ATOMIC_RELEASE,
                                    __ATOMIC_RELAXED)) {
      return;
    }
  }
  pl_disband(team);
}

// Gives each thread its arena, with fewer threads if memory is short.
static bool pl_reserve_locals(pl_team* team) {
  for (; team->threads > 0; team->threads /= 2) {
    const int64_t size = team->threads * team->local_bytes;
    if (size <= team->locals_size) return true;
    char* larger = (char*)pl_map(size);
    if (!larger) continue;
    pl_unmap(team->locals, team->locals_size);
    team->locals = larger;
    team->locals_size = size;
    return true;
  }
  return false;
}

// A signal handler is jumping out of the call. Before the program goes on, the
// workers have to be done with its arrays, and with the caller's stack.
static void pl_abandon(void* data) {
  pl_team* team = (pl_team*)data;
  __atomic_store_n(&team->workers[0].left, 0, __ATOMIC_SEQ_CST);
  pl_disband(team);
}

static void pl_run_with_own_workers(pl_team* team) {
  pl_cleanup cleanup;
  if (pl_push_cleanup) pl_push_cleanup(&cleanup, pl_abandon, team);
  if (team->threads > 1) pl_hire(team);
  team->execute(team, team->call);
  if (pl_push_cleanup) pl_pop_cleanup(&cleanup, 0);
}

// Runs `program` on up to `threads` threads, or with 0 on as many as OpenMP
// would. `borrows` asks for those of the caller's OpenMP team. The caller gets
// the errno and the floating-point exceptions of all. If there is no memory,
// nothing runs, and the result is false.
static bool pl_lead(const pl_program* program, const void* call,
                    int32_t threads, bool borrows) {
  if (!program->wants_team(call) ||
      (pl_omp_in_parallel && pl_omp_in_parallel())) {
    threads = 1;
  }
  if (threads == 0 && pl_omp_max_threads) threads = pl_omp_max_threads();
  pl_team* team = threads == 1 && program->local_bytes == 0
                      ? 0
                      : pl_take_team(borrows && pl_omp_parallel);
  if (!team) {
    if (program->local_bytes == 0) program->execute(0, call);
    return program->local_bytes == 0;
  }
  if (threads == 0) threads = team->default_threads;
  team->threads = threads < PL_MOST_WORKERS ? threads : PL_MOST_WORKERS;
  team->call = call;
  team->execute = program->execute;
  team->mode = pl_mode();
  team->local_bytes = program->local_bytes;
  team->exceptions = 0;
  team->error = 0;
  const bool has_memory = pl_reserve_locals(team);
  if (borrows && team->is_borrowed && team->threads > 1) {
    pl_omp_parallel(pl_run_borrowed, team, (unsigned)team->threads, 0);
  } else if (has_memory) {
    pl_run_with_own_workers(team);
  }
  if (team->exceptions) pl_set_mode(pl_mode() | team->exceptions);
  if (team->error) *pl_errno() = team->error;
  pl_return_team(team);
  return has_memory;
}
