/* One command of a scheduler: what to run, who reads its output, and how it ended. */
#ifndef GLUEQ_RUNNER_COMMAND_H
#define GLUEQ_RUNNER_COMMAND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"
#include "base/lines.h"

/* A list of strings that ends in NULL and lasts as long as the enclosing block. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum command_need {
    COMMAND_REQUIRED, /* any trouble fails the run */
    COMMAND_JUDGED,   /* the same, but the caller judges an exit status other than 0 */
    COMMAND_OPTIONAL, /* no trouble fails the run; what it tells stays unknown */
};

struct command {
    const char *const *argv;
    const char *const *environment; /* NAME=value words for this command, or NULL */
    int64_t limit_s; /* if above 0, it has no longer, even where the deadline is later */
    enum command_need need;
    /* It tells policy that rarely changes, and never its use. A good answer is kept in the state
     * directory, and serves for up to ten minutes; not while recording or replaying. */
    bool may_be_cached;
    /* It gets a third of the time that is left, so that if it hangs, later commands still run. */
    bool leaves_time;
    /* May be NULL. With this on stderr, status 1 and no output, it has answered: there are none. */
    const char *if_none;

    /* Output goes to one of these two as it arrives, so before the exit status is known.
     * With on_line, output that ends in mid-line is a failure. */
    line_handler *on_line;
    int (*on_bytes)(void *context, char *bytes, size_t length, struct error *err);
    /* May be NULL. Called after the last output, if the exit status is 0. */
    int (*on_end)(void *context, struct error *err);
    void *context;

    /* Set by the runner: */
    bool answered;        /* exit status 0, and all output was read without an error */
    int status;           /* the exit status, or -1 if it did not exit by itself */
    char errors[2048];    /* the start of its stderr */
    struct error problem; /* unless it answered: why not, as a whole message */

    /* For glueq's own work that may hang: runs in the child in place of argv, and gives its status.
     */
    int (*in_child)(void *context);
};

/* A recording keeps this one's output in a file of its own, and may lack it. */
#define ACCOUNTS_COMMAND "the look-up of accounts"

static inline bool looks_up_accounts(const struct command *command)
{
    return strcmp(command->argv[0], ACCOUNTS_COMMAND) == 0;
}

/* Gives -1 with the command's `problem`: for a judged command whose status was bad after all. */
int command_failure(const struct command *command, struct error *err);

/* An on_line handler for commands such as --version. `context` is a struct buffer, which gets
 * the first 64 KiB of lines. */
line_handler collect_lines;

#endif
