// What libgomp.so.1 exports, as far as the linker is told. The real one may be
// missing from this machine, or be LLVM's runtime under that name.

#define EXPORT(name) \
  void name(void) {}

// For the source.
EXPORT(omp_get_level)
EXPORT(omp_get_max_threads)
EXPORT(omp_get_num_procs)
EXPORT(omp_get_num_threads)
EXPORT(omp_get_thread_limit)
EXPORT(omp_get_thread_num)
EXPORT(omp_get_wtime)
EXPORT(omp_in_parallel)
EXPORT(omp_set_num_threads)

// For kmpc_shim.c.
EXPORT(GOMP_barrier)
EXPORT(GOMP_loop_dynamic_next)
EXPORT(GOMP_loop_dynamic_start)
EXPORT(GOMP_loop_end_nowait)
EXPORT(GOMP_parallel)
EXPORT(GOMP_parallel_end)
EXPORT(GOMP_parallel_start)
EXPORT(GOMP_single_start)

// For thread-local variables. The loader itself defines it; listing it here
// keeps the loader's file name out of the library.
EXPORT(__tls_get_addr)
