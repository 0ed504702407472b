/* One input of a fuzzer holds several named parts: files, or the answers of commands.
 * Each part starts with "@@@ NAME\n" and runs up to the next such mark. */
#ifndef GLUEQ_FUZZ_INPUT_H
#define GLUEQ_FUZZ_INPUT_H

#include <stdbool.h>
#include <stddef.h>

#include "base/memory.h"

/* Name and bytes end in a NUL, and are allocations of their own, so that ASan sees their ends. */
struct input_part {
    char *name, *bytes;
    size_t length;
};

struct input {
    struct input_part *parts;
    size_t count;
    bool thorough; /* see input_takes_turn() */
    unsigned checksum;
};

struct input input_split(const char *bytes, size_t length);
void input_free(struct input *input);

/* An empty part with no name if there is none. */
const struct input_part *input_part(const struct input *input, const char *name) NEVER_NULL;
/* For parsers that cut their text up; the caller frees it. */
char *part_copy(const struct input_part *part) NEVER_NULL;

/* Of several costly steps a fuzzer takes one for each input, and a replay takes all. */
bool input_takes_turn(const struct input *input, size_t step, size_t steps);

/* Unlike assert(), whatever NDEBUG says. */
#define EXPECT(condition)                                                                          \
    ((condition) ? (void)0 : expectation_failed(__FILE__, __LINE__, #condition))
_Noreturn void expectation_failed(const char *file, int line, const char *condition);

#endif
