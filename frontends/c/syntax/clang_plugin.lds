{
  global: kPolyloomParse;
  local: *;
};
