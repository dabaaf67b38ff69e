#!/bin/sh
# Writes the directory old-headers. With `-isystem` and that directory, each standard header also
# declares what it happened to in GCC 9, which old programs rely on.
set -eu
mkdir old-headers

# also_include EXTRA HEADER...
also_include() {
  extra=$1
  shift
  for header; do
    [ -f "old-headers/$header" ] || echo "#include_next <$header>" >"old-headers/$header"
    printf '#if __cplusplus >= 201103L\n#include <%s>\n#endif\n' "$extra" >>"old-headers/$header"
  done
}

streams='fstream iomanip ios iostream istream ostream sstream'
with_tuple='functional future map memory mutex regex thread tuple unordered_map unordered_set'
others='algorithm array bitset chrono complex deque iterator list numeric queue random set stack stdexcept string vector'

# shellcheck disable=SC2086 # The lists are split into words.
{
  also_include cstdint $streams $with_tuple $others
  also_include limits $streams $with_tuple $others
  also_include utility $with_tuple algorithm array
  also_include array $with_tuple
  also_include string $with_tuple
  also_include cstdlib algorithm
  also_include ctime chrono
  also_include istream iterator
}

# From GCC 13, the allocator cannot be inlined if a `#pragma GCC target` comes before it.
mkdir old-headers/bits
cat >old-headers/bits/allocator.h <<'END'
#pragma GCC push_options
#pragma GCC reset_options
#include_next <bits/allocator.h>
#pragma GCC pop_options
END
