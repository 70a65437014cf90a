{
  global: kPolyloomLlvmTools; kPolyloomParse;
  local: *;
};
