// Copies to shared memory that run beside the threads: cp.async from sm_80 on,
// and those of the copy engine (TMA) from sm_90 on.

// CUtensorMap.
struct alignas(128) pl_tensor_map {
  uint64_t opaque[16];
};

#ifdef __CUDACC__

#define PL_SHARED(pointer) "r"((uint32_t)__cvta_generic_to_shared(pointer))

// Copies 16 bytes, or else stores zeros.
template <typename T>
static __device__ __forceinline__ void pl_copy_chunk(T* to, const T* from,
                                                     int64_t index,
                                                     bool exists) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::PL_SHARED(to),
               "l"(from + (exists ? index : 0)), "r"(exists ? 16 : 0)
               : "memory");
}

template <int kGroupsLeft>
static __device__ __forceinline__ void pl_wait_for_copies() {
  asm volatile("cp.async.commit_group; cp.async.wait_group %0;" ::"n"(kGroupsLeft)
               : "memory");
}

#define pl_fence_shared() \
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory")

#define PL_MBARRIER(name, text)                                             \
  static __device__ __forceinline__ void name(uint64_t* barrier,            \
                                              uint32_t value = 0) {         \
    asm volatile(text ::PL_SHARED(barrier), "r"(value) : "memory");         \
  }

PL_MBARRIER(pl_init_barrier, "mbarrier.init.shared::cta.b64 [%0], %1;")
PL_MBARRIER(pl_arrive, "mbarrier.arrive.shared::cta.b64 _, [%0];")
PL_MBARRIER(pl_expect_bytes, "mbarrier.expect_tx.shared::cta.b64 [%0], %1;")
PL_MBARRIER(pl_wait_for_phase,
            "{.reg .pred p; AGAIN:"
            "mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;"
            "@!p bra AGAIN;}")

#define PL_COPY_BOX(rank, coordinates)                                      \
  if constexpr (sizeof...(corner) == rank) {                                \
    asm volatile("cp.async.bulk.tensor." #rank "d.shared::cluster.global"   \
                 ".mbarrier::complete_tx::bytes [%0], [%1, {" coordinates   \
                 "}], [%2];" ::PL_SHARED(to),                               \
                 "l"(map), PL_SHARED(barrier), "r"(at[0]), "r"(at[1]),      \
                 "r"(at[2]), "r"(at[3]), "r"(at[4])                         \
                 : "memory");                                               \
  }

template <typename... Coordinates>
static __device__ __forceinline__ void pl_copy_box(void* to,
                                                   const pl_tensor_map* map,
                                                   uint64_t* barrier,
                                                   Coordinates... corner) {
  const int32_t at[5] = {(int32_t)corner...};
  PL_COPY_BOX(2, "%3, %4")
  PL_COPY_BOX(3, "%3, %4, %5")
  PL_COPY_BOX(4, "%3, %4, %5, %6")
  PL_COPY_BOX(5, "%3, %4, %5, %6, %7")
}

#endif

// 0 in just one lane of a warp. Only after an election does ptxas know that, and
// start a bulk copy without a loop over the lanes.
static __device__ __forceinline__ int pl_rank_of_lane() {
#if __CUDA_ARCH__ >= 900
  int rank;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 0, 1, p;}"
               : "=r"(rank));
  return rank;
#else
  return threadIdx.x % 32;
#endif
}

// The slots of shared memory that a loader fills for all warps but its own, the
// last. Each has two barriers, and each thread knows the phases that it has seen.
class pl_ring {
 public:
  // All threads of the block make one together.
  __device__ __forceinline__ explicit pl_ring(void* memory)
      : full_((uint64_t*)memory), free_(full_ + kMostSlots) {
    if (threadIdx.x == 0) {
      for (int slot = 0; slot < kMostSlots; ++slot) {
        pl_init_barrier(full_ + slot, 1);
        pl_init_barrier(free_ + slot, blockDim.x / 32 - 1);
      }
      pl_fence_shared();
    }
    __syncthreads();
  }

  // A new barrier counts as having ended a phase of parity 1.
  __device__ __forceinline__ void slot_free(int slot) {
    pl_wait_for_phase(free_ + slot, NextParity(slot) ^ 1);
  }
  __device__ __forceinline__ uint64_t* expect(int slot, int bytes) {
    pl_expect_bytes(full_ + slot, bytes);
    return full_ + slot;
  }
  __device__ __forceinline__ void slot_sent(int slot) {
    pl_arrive(full_ + slot);
  }
  __device__ __forceinline__ void slot_full(int slot) {
    pl_wait_for_phase(full_ + slot, NextParity(slot));
  }
  __device__ __forceinline__ void slot_used(int slot) {
    if (threadIdx.x % 32 == 0) pl_arrive(free_ + slot);
  }

 private:
  static constexpr int kMostSlots = 8;

  __device__ __forceinline__ uint32_t NextParity(int slot) {
    parities_ ^= 1u << slot;
    return ~parities_ >> slot & 1;
  }

  uint64_t* full_;
  uint64_t* free_;
  uint32_t parities_ = 0;
};
