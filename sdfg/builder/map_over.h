#ifndef POLYLOOM_SDFG_BUILDER_MAP_OVER_H_
#define POLYLOOM_SDFG_BUILDER_MAP_OVER_H_

#include "sdfg/sdfg.h"

namespace polyloom {

// A map over `shape` that holds `tasklet`, which is written over
// AxesOf(shape). Its iterators hide no symbol that the graph or the tasklet
// has, and sizes of 1 get no dimension.
Map MapOver(const Sdfg& sdfg, const Shape& shape, const Tasklet& tasklet,
            const SourceLocation& location);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_BUILDER_MAP_OVER_H_
