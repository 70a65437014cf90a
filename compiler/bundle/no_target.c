// Takes the place of the functions that register a target with LLVM.
void polyloom_no_target(void) {}
