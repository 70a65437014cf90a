#ifndef POLYLOOM_CODEGEN_LIBRARY_FAULTS_H_
#define POLYLOOM_CODEGEN_LIBRARY_FAULTS_H_

#include <cstdint>

#include "sdfg/sdfg.h"

namespace polyloom::library {

enum class Device : uint8_t { kCpu, kGpu };

// A call goes on after a failed check, with values that the model has ruled
// out, and a `while` might never end on them. So each now also ends once a
// fault is raised. The result reads faults, and so is only fit for printing.
//
// A GPU's thread sees the faults of earlier kernels, and those of its own
// iteration. For a CPU, the nodes outside maps keep their positions.
void EndLoopsAtFaults(Sdfg& sdfg, Device device);

}  // namespace polyloom::library

#endif  // POLYLOOM_CODEGEN_LIBRARY_FAULTS_H_
