/* Linked into C and C++ programs, so that output reaches a waiting caller as it would reach a
 * terminal: at the end of each line, and before a read of stdin. glibc does the second only when
 * stdin is line-buffered too. */

#include <stdio.h>
#include <stdlib.h>

__attribute__((constructor(101))) static void buffer_by_line(void) {
    if (getenv("GLOVEBOX_LIVE") != NULL) {
        setvbuf(stdout, NULL, _IOLBF, 0);
        setvbuf(stdin, NULL, _IOLBF, 0);
    }
}
