/* Only names that involve Runnel's namespace, so that none can meet one of the program's. */
{
  global: _Z*6runnel*; descriptor_table_runnel_*;
  local: *;
};
