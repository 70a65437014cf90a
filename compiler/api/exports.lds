{
  global: polyloom_api_*;
  local: *;
};
