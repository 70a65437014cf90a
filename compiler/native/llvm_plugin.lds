{
  global: kPolyloomLlvmTools;
  local: *;
};
