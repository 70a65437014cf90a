// A library with state, to tell its loaded copies apart.

int count;

int increment(void) { return ++count; }
