// Only in an instrumented library: see ../probe.h.

typedef void pl_observer(void* context, int32_t event, int32_t thread,
                         int32_t kernel, const int64_t* symbols);

static pl_observer* pl_the_observer;
static void* pl_observer_context;

PL_PUBLIC void polyloom_observe(pl_observer* observer, void* context) {
  pl_the_observer = observer;
  pl_observer_context = context;
}

static inline void pl_probe(int32_t event, int32_t thread, int32_t kernel,
                            const int64_t* symbols) {
  if (!pl_the_observer) return;
  pl_the_observer(pl_observer_context, event, thread, kernel, symbols);
}
