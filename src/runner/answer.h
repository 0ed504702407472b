/* A command's output on its way to the reader, and the verdict on it: the same for a live
 * command and a recorded one. Internal to the runner. */
#ifndef GLUEQ_RUNNER_ANSWER_H
#define GLUEQ_RUNNER_ANSWER_H

#include <stdint.h>

#include "runner/command.h"

#define CACHE_LIMIT ((size_t)16 << 20) /* bytes of one command's output */

struct answer {
    struct command *command;
    struct line_splitter lines;
    uint64_t bytes;
    size_t errors_length;
    int copy_fd;     /* gets stdout while recording; else -1 */
    int copy_errno;  /* of a failed write there */
    bool unreadable; /* the reader has refused the output */
    bool too_long, timed_out;
    bool started, concluded;
    enum {
        CACHE_UNUSED,
        CACHE_COLLECTING, /* `cached` gets the output */
        CACHE_LOADED,     /* `cached` answers in place of the command */
    } caching;
    struct buffer cached;
};

void answer_begin(struct answer *answer, struct command *command);
void answer_add_output(struct answer *answer, char *bytes, size_t length);
void answer_add_errors(struct answer *answer, const char *bytes, size_t length);

/* One of these two ends it. `what_happened` follows the command's name in the message. */
void answer_exited(struct answer *answer, int status);
void answer_broken(struct answer *answer, const char *what_happened, ...) PRINTF_LIKE(2);

/* Whether its end is one that fails the whole run. */
bool answer_is_fatal(const struct answer *answer);
void answer_free(struct answer *answer);

#endif
