/* The linker's --wrap puts these in place of the outside world, so that the real code starts no
 * process, looks up no account, and reads neither the clock nor /proc.
 *
 * A command is answered by the part with the longest name that its words start with. A name may
 * begin with the exit status, as in "255 bjobs -u"; stderr follows stdout after a form feed.
 * The part "now" holds the time. A file of the kernel is the part that is named as its path ends.
 */
#ifndef GLUEQ_FUZZ_STAND_INS_H
#define GLUEQ_FUZZ_STAND_INS_H

#include "tests/fuzz/input.h"

/* The root of the kernel's files. Nothing real can lie under it. */
#define STAND_IN_ROOT "/dev/null"

void stand_ins_answer_from(const struct input *input);

#endif
