// What a routine reads of its caller's memory before it runs: the Scan and the
// RowTable of sdfg/call_contract.h.

// Defines a function that stores the least and the most of the elements from
// `first` to `last`, and tells whether none is below the one before it.
#define PL_DEFINE_SCAN(name, T)                                     \
  static inline __attribute__((always_inline, unused)) bool name(   \
      const void* array, int64_t first, int64_t last, int64_t step, \
      bool must_rise, int64_t* ends) {                              \
    const T* values = (const T*)array;                              \
    if (last < first) return false;                                 \
    T least = values[first], most = least;                          \
    int falls = 0;                                                  \
    for (int64_t i = first + step; i <= last; i += step) {          \
      least = values[i] < least ? values[i] : least;                \
      most = values[i] > most ? values[i] : most;                   \
      if (must_rise) falls |= values[i] < values[i - step];         \
    }                                                               \
    ends[0] = (int64_t)least;                                       \
    ends[1] = (int64_t)most;                                        \
    return !falls;                                                  \
  }

PL_DEFINE_SCAN(pl_scan_int16, int16_t)
PL_DEFINE_SCAN(pl_scan_int32, int32_t)
PL_DEFINE_SCAN(pl_scan_int64, int64_t)
PL_DEFINE_SCAN(pl_scan_uint16, uint16_t)
PL_DEFINE_SCAN(pl_scan_uint32, uint32_t)
PL_DEFINE_SCAN(pl_scan_uint64, uint64_t)

static inline uint64_t pl_pointer_at(uint64_t address) {
  uint64_t pointer;
  __builtin_memcpy(&pointer, (const void*)address, sizeof pointer);
  return pointer;
}

// The same for the sizes of std::vectors. Each is three pointers, of which the
// first two enclose its elements.
__attribute__((unused)) static bool pl_scan_lengths(const void* vectors,
                                                    int64_t first, int64_t last,
                                                    int64_t element_bytes,
                                                    int64_t* ends) {
  for (int64_t i = first; i <= last; ++i) {
    const uint64_t vector = (uint64_t)vectors + (uint64_t)i * 24;
    const int64_t bytes =
        (int64_t)(pl_pointer_at(vector + 8) - pl_pointer_at(vector));
    const int64_t length = bytes / element_bytes;
    if (i == first || length < ends[0]) ends[0] = length;
    if (i == first || length > ends[1]) ends[1] = length;
  }
  return first <= last;
}

// Planes and rows, each from the least to the most.
typedef struct pl_row_box {
  int64_t planes[2];
  int64_t rows[2];
  int64_t plane_stride;
} pl_row_box;

// The rows of an array of pointers. Any other argument counts as one row.
typedef struct pl_rows {
  const void* table;
  int64_t plane_step;  // In bytes, or 0 if there is just one table.
  int64_t row_step;
  int64_t skipped_bytes;  // Of each row.
  int64_t bytes;
  bool written;
  const pl_row_box* boxes;
  int box_count;
  pl_row_box hull;  // Its rows have consecutive numbers.
} pl_rows;

static void pl_find_hull(pl_rows* rows) {
  pl_row_box* hull = &rows->hull;
  *hull = rows->boxes[0];
  for (const pl_row_box* box = rows->boxes; box < rows->boxes + rows->box_count;
       ++box) {
    if (box->planes[0] < hull->planes[0]) hull->planes[0] = box->planes[0];
    if (box->planes[1] > hull->planes[1]) hull->planes[1] = box->planes[1];
    if (box->rows[0] < hull->rows[0]) hull->rows[0] = box->rows[0];
    if (box->rows[1] > hull->rows[1]) hull->rows[1] = box->rows[1];
  }
}

static inline int64_t pl_rows_in_plane(const pl_rows* rows) {
  return rows->hull.rows[1] - rows->hull.rows[0] + 1;
}

// 0 for a row that no box holds.
static inline uint64_t pl_row_start(const pl_rows* rows, int64_t number) {
  const int64_t planes = rows->plane_step ? number / pl_rows_in_plane(rows) : 0;
  const int64_t plane = rows->hull.planes[0] + planes;
  const int64_t row =
      rows->hull.rows[0] + number - planes * pl_rows_in_plane(rows);
  for (const pl_row_box* box = rows->boxes; box < rows->boxes + rows->box_count;
       ++box) {
    if (plane < box->planes[0] || plane > box->planes[1] ||
        row < box->rows[0] || row > box->rows[1] ||
        (box->plane_stride > 1 &&
         (plane - box->planes[0]) % box->plane_stride)) {
      continue;
    }
    uint64_t table = (uint64_t)rows->table;
    if (rows->plane_step)
      table = pl_pointer_at(table + (uint64_t)(plane * rows->plane_step));
    return pl_pointer_at(table + (uint64_t)(row * rows->row_step)) +
           (uint64_t)rows->skipped_bytes;
  }
  return 0;
}

// Rows with consecutive numbers, whose addresses all rise or all fall.
// Allocators give a few long ones, so that no sorting is needed.
typedef struct pl_row_run {
  const pl_rows* rows;
  int64_t lowest, highest;  // The numbers of the rows at its ends in memory.
  uint64_t low, high;       // Where those start.
} pl_row_run;

enum { PL_MOST_ROW_RUNS = 256 };

// Returns the new count, or more than there is room for.
static int pl_add_row_runs(const pl_rows* rows, pl_row_run* runs, int count) {
  const int64_t planes = rows->hull.planes[1] - rows->hull.planes[0] + 1;
  const uint64_t gap = rows->written ? (uint64_t)rows->bytes : 0;
  pl_row_run* run = 0;
  for (int64_t number = 0; number < planes * pl_rows_in_plane(rows); ++number) {
    const uint64_t start = pl_row_start(rows, number);
    if (start == 0) continue;
    if (run && run->lowest <= run->highest && start >= run->high + gap) {
      run->highest = number;
      run->high = start;
    } else if (run && run->lowest >= run->highest && start + gap <= run->low) {
      run->lowest = number;
      run->low = start;
    } else if (count == PL_MOST_ROW_RUNS) {
      return count + 1;
    } else {
      const pl_row_run next = {rows, number, number, start, start};
      *(run = &runs[count++]) = next;
    }
  }
  return count;
}

// False after its last row.
static inline bool pl_drop_lowest_row(pl_row_run* run) {
  do {
    if (run->lowest == run->highest) return false;
    run->lowest += run->lowest < run->highest ? 1 : -1;
    run->low = pl_row_start(run->rows, run->lowest);
  } while (run->low == 0);
  return true;
}

static bool pl_row_runs_overlap(pl_row_run a, pl_row_run b) {
  const uint64_t a_bytes = (uint64_t)a.rows->bytes;
  const uint64_t b_bytes = (uint64_t)b.rows->bytes;
  while (a.low < b.high + b_bytes && b.low < a.high + a_bytes) {
    if (a.low < b.low + b_bytes && b.low < a.low + a_bytes) return true;
    if (!pl_drop_lowest_row(a.low < b.low ? &a : &b)) break;
  }
  return false;
}

// Whether no row or span that is written overlaps another. `rows` has the
// `tables` first, and then room for the spans.
__attribute__((unused)) static bool pl_rows_are_apart(pl_rows* rows, int tables,
                                                      const pl_span* spans,
                                                      int span_count) {
  static const pl_row_box only = {{0, 0}, {0, 0}, 1};
  for (int i = 0; i < span_count; ++i) {
    const pl_rows span = {&spans[i].data,   0,     0, 0,   spans[i].bytes,
                          spans[i].written, &only, 1, only};
    rows[tables + i] = span;
  }
  pl_row_run runs[PL_MOST_ROW_RUNS];
  int count = 0;
  for (pl_rows* next = rows; next < rows + tables + span_count; ++next) {
    if (next->bytes <= 0) continue;
    pl_find_hull(next);
    count = pl_add_row_runs(next, runs, count);
    if (count > PL_MOST_ROW_RUNS) return false;
  }
  for (int i = 0; i < count; ++i) {
    for (int j = 0; j < i; ++j) {
      if ((runs[i].rows->written || runs[j].rows->written) &&
          pl_row_runs_overlap(runs[i], runs[j])) {
        return false;
      }
    }
  }
  return true;
}
