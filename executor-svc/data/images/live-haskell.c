/* Linked into Haskell programs, so that output reaches a waiting caller at the end of each line.
 * GHC's library has no setting for that: it buffers by line only what it takes for a terminal. */

#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

int isatty(int descriptor) {
    struct termios settings;
    return (descriptor == STDOUT_FILENO && getenv("GLOVEBOX_LIVE") != NULL) ||
           tcgetattr(descriptor, &settings) == 0;
}
