/* The version is libtensorflow's, so that a program which was linked to that loads this too. */
VERS_1.0 {
  global: TF_*; TFE_*;
  local: *;
};
