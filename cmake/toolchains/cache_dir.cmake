# Where scripts/setup keeps what it does not install with apt.
if(DEFINED ENV{XDG_CACHE_HOME})
  set(tenon_cache $ENV{XDG_CACHE_HOME}/tenon)
else()
  set(tenon_cache $ENV{HOME}/.cache/tenon)
endif()
