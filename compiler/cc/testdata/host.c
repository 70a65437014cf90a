// A serial program that calls Work() in ./work.so. Its argument names what else
// it does. It aborts if it can tell that Work() has threads.

#define _GNU_SOURCE
#include <assert.h>
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

#include "work.h"

typedef struct {
  float a[N][N], c[N][N], x[LENGTH];
} Arrays;

static Arrays arrays[2];
static void* plugin;
static void (*work)(void*, void*, void*);
static int threads_to_grant = 1000;

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                   void* (*start)(void*), void* argument) {
  if (__atomic_fetch_sub(&threads_to_grant, 1, __ATOMIC_RELAXED) <= 0) {
    return errno = EAGAIN;
  }
  __typeof__(pthread_create)* real = dlsym(RTLD_NEXT, "pthread_create");
  return real(thread, attributes, start, argument);
}

static int CountThreads(void) {
  DIR* folder = opendir("/proc/self/task");
  int count = -2;
  while (readdir(folder)) ++count;
  closedir(folder);
  return count;
}

// The kernel lists a thread for a moment after it has been joined.
static void AwaitThreads(int count) {
  while (CountThreads() != count) usleep(1000);
}

static void Load(void) {
  plugin = dlopen("./work.so", RTLD_NOW);
  assert(plugin);
  work = dlsym(plugin, "Work");
}

static void* CheckOn(void* data) {
  Arrays* own = data;
  static volatile float tiny = 1e-30f;
  for (int i = 0; i < N * N; i++) {
    own->a[i / N][i % N] = 2;
    own->c[i / N][i % N] = 1;
  }
  for (int i = 0; i < LENGTH; i++) own->x[i] = tiny;
  errno = EINTR;
  work(own->a, own->c, own->x);
  assert(errno == EINTR);
  const float product = tiny * 1e-10f;
  for (int i = 0; i < N * N; i++) assert(own->c[i / N][i % N] == 4 * N + 1);
  for (int i = 0; i < LENGTH; i++) assert(!memcmp(&own->x[i], &product, 4));
  return NULL;
}

static void Check(void) { CheckOn(arrays); }

static void Fork(void) {
  Check();
  if (fork() == 0) {
    alarm(60);
    Check();
    assert(CountThreads() > 1);
    exit(0);
  }
  // This one only runs the destructors.
  if (fork() == 0) exit(0);
  for (int status; wait(&status) > 0;) assert(status == 0);
  Check();
}

static void Unload(void) {
  for (int round = 0; round < 3; round++) {
    Check();
    dlclose(plugin);
    AwaitThreads(1);
    Load();
  }
}

static void Signal(void) {
  Check();
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR1);
  sigprocmask(SIG_BLOCK, &set, NULL);
  kill(getpid(), SIGUSR1);
  usleep(50000);
  assert(sigwaitinfo(&set, NULL) == SIGUSR1);
}

static void Modes(void) {
  Check();
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  Check();
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_OFF);
  const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TONEAREST};
  for (int i = 0; i < 3; i++) {
    fesetround(modes[i]);
    Check();
    assert(_MM_GET_ROUNDING_MODE() == (unsigned)modes[i] << 3);
  }
}

static sigjmp_buf timeout;

static void JumpOut(int signal) { siglongjmp(timeout, signal); }

static void Jump(void) {
  Check();
  signal(SIGPROF, JumpOut);
  for (volatile int round = 1; round <= 20; round++) {
    if (!sigsetjmp(timeout, 1)) {
      setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, 500 * round}},
                NULL);
      while (1) work(arrays->a, arrays->c, arrays->x);
    }
    memset(arrays->c, 0, sizeof arrays->c);
    usleep(5000);
    for (int i = 0; i < N * N; i++) assert(arrays->c[i / N][i % N] == 0);
  }
  Check();
}

static void SmallStacks(void) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 64 << 10);
  pthread_attr_setguardsize(&small, 4 << 20);
  pthread_setattr_default_np(&small);
  pthread_t callers[2];
  for (int i = 0; i < 2; i++) {
    assert(pthread_create(&callers[i], NULL, CheckOn, &arrays[i]) == 0);
  }
  for (int i = 0; i < 2; i++) pthread_join(callers[i], NULL);
}

static void FewThreads(void) {
  for (int more = 0; more < 3; more++) {
    threads_to_grant = more > 0;
    Check();
  }
}

static void NoMemory(void) {
  setrlimit(RLIMIT_AS, &(struct rlimit){0, 0});
  Check();
}

static void Idle(void) {
  Check();
  assert(CountThreads() > 1);
  AwaitThreads(1);
  Check();
  pthread_exit(NULL);
}

int main(int count, char** words) {
  alarm(120);
  Load();
#define TRY(scenario) \
  if (!strcmp(words[1], #scenario)) return scenario(), 0
  TRY(Fork);
  TRY(Unload);
  TRY(Signal);
  TRY(Modes);
  TRY(Jump);
  TRY(SmallStacks);
  TRY(FewThreads);
  TRY(NoMemory);
  TRY(Idle);
  return 1;
}
