# Defines Runnel::runnel, Runnel::text, Runnel::serving and Runnel::c, for find_package(Runnel).

if(NOT TARGET Runnel::runnel)
  get_filename_component(Runnel_PREFIX "${CMAKE_CURRENT_LIST_FILE}" REALPATH)
  get_filename_component(Runnel_PREFIX "${Runnel_PREFIX}/../../../.." ABSOLUTE)

  add_library(Runnel::runnel SHARED IMPORTED)
  # The folder also has the libstdc++ that Runnel needs, which may be newer than the compiler's. The
  # run path is given here because CMake removes its own from what it installs.
  set_target_properties(Runnel::runnel PROPERTIES
    IMPORTED_LOCATION "${Runnel_PREFIX}/lib/librunnel.so"
    IMPORTED_SONAME librunnel.so
    INTERFACE_COMPILE_FEATURES cxx_std_20
    INTERFACE_INCLUDE_DIRECTORIES "${Runnel_PREFIX}/include"
    INTERFACE_LINK_OPTIONS "-L${Runnel_PREFIX}/lib;LINKER:-rpath,${Runnel_PREFIX}/lib;-pthread")

  add_library(Runnel::text SHARED IMPORTED)
  set_target_properties(Runnel::text PROPERTIES
    IMPORTED_LOCATION "${Runnel_PREFIX}/lib/librunnel_text.so"
    IMPORTED_SONAME librunnel_text.so
    INTERFACE_LINK_LIBRARIES Runnel::runnel)

  add_library(Runnel::serving SHARED IMPORTED)
  set_target_properties(Runnel::serving PROPERTIES
    IMPORTED_LOCATION "${Runnel_PREFIX}/lib/librunnel_serving.so"
    IMPORTED_SONAME librunnel_serving.so
    INTERFACE_LINK_LIBRARIES Runnel::text)

  add_library(Runnel::c SHARED IMPORTED)
  set_target_properties(Runnel::c PROPERTIES
    IMPORTED_LOCATION "${Runnel_PREFIX}/lib/librunnel_c.so"
    IMPORTED_SONAME librunnel_c.so
    INTERFACE_INCLUDE_DIRECTORIES "${Runnel_PREFIX}/include"
    INTERFACE_LINK_OPTIONS "-L${Runnel_PREFIX}/lib;LINKER:-rpath,${Runnel_PREFIX}/lib")
endif()
