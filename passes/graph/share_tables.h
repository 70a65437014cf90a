#ifndef POLYLOOM_PASSES_GRAPH_SHARE_TABLES_H_
#define POLYLOOM_PASSES_GRAPH_SHARE_TABLES_H_

#include "sdfg/sdfg.h"

namespace polyloom {

// Where a nest packs a constant that gathers read too, as it does a language
// model's tied embedding, those read the packed copy. So it is stored once.
void ShareTables(Sdfg& sdfg);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_SHARE_TABLES_H_
