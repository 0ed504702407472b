/* For the parsers that read a directory. */
#ifndef GLUEQ_FUZZ_SCRATCH_H
#define GLUEQ_FUZZ_SCRATCH_H

#include "tests/fuzz/input.h"

/* A new directory in TMPDIR with a file for each part that is named FILE or FOLDER/FILE. */
char *scratch_unpack(const struct input *input) NEVER_NULL;
/* Frees the path too. */
void scratch_remove(char *path);

#endif
