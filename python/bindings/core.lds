{
  global: _ZN8polyloom*; _ZNK8polyloom*; _ZNO8polyloom*;
  local: *;
};
