// Usage: call_library LIBRARY THREADS <INPUTS >RESULTS
//
// Calls a library once. INPUTS holds the bytes of each input, at its typical
// shape. RESULTS gets those of each argument that is written, inputs first.
// It is built with `-include` of any library's header.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void Fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static size_t ByteCount(const polyloom_argument* argument) {
  static const size_t kSizes[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 2, 2};
  size_t bytes = kSizes[argument->dtype];
  for (int i = 0; i < argument->rank; ++i) bytes *= argument->typical_shape[i];
  return bytes;
}

int main(int argc, char** argv) {
  if (argc != 3) Fail("usage: call_library LIBRARY THREADS");
  void* handle = dlopen(argv[1], RTLD_NOW);
  if (handle == NULL) Fail(dlerror());
  const polyloom_description* (*describe)(void) =
      dlsym(handle, "polyloom_describe");
  const polyloom_description* library = describe();

  const int count = library->input_count + library->output_count;
  polyloom_tensor tensors[count];
  for (int i = 0; i < count; ++i) {
    const polyloom_argument* argument = &library->arguments[i];
    const size_t bytes = ByteCount(argument);
    tensors[i] = (polyloom_tensor){malloc(bytes), argument->dtype,
                                   argument->rank, argument->typical_shape};
    if (i < library->input_count &&
        fread(tensors[i].data, 1, bytes, stdin) != bytes) {
      Fail("the inputs are too short");
    }
  }

  polyloom_model* model;
  polyloom_error error;
  if (library->create(library->weights_file, &model, &error) ||
      library->set_threads(model, atoi(argv[2]), &error) ||
      library->run(model, tensors, tensors + library->input_count, &error)) {
    Fail(error.message);
  }
  library->destroy(model);
  for (int i = 0; i < count; ++i) {
    const polyloom_argument* argument = &library->arguments[i];
    if (argument->written) {
      fwrite(tensors[i].data, 1, ByteCount(argument), stdout);
    }
  }
  return 0;
}
