/* Library code neither prints nor exits: it words an error or a warning, and main prints it. */
#ifndef GLUEQ_BASE_ERROR_H
#define GLUEQ_BASE_ERROR_H

#include <stddef.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

struct error {
    char message[1020]; /* with the kind, 1 KiB */
    enum error_kind {
        ERROR_OTHER,
        ERROR_JOBS_HIDDEN, /* the scheduler answers, but keeps jobs from glueq's account */
    } kind;
};

/* Of the kind ERROR_OTHER. */
void error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2);
/* Puts "CONTEXT: " before the message, and keeps the kind. */
void error_add_context(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* Both give -1, for `return fail(err, ...)`. Macros, so that analysers see the value. */
#define fail(...) (error_set(__VA_ARGS__), -1)
#define fail_within(...) (error_add_context(__VA_ARGS__), -1)

#define WARNINGS_MAX 20

/* Starts zeroed. */
struct warnings {
    char *messages[WARNINGS_MAX];
    size_t count;
};

/* Drops a repeated message, and any past WARNINGS_MAX. */
void warnings_add(struct warnings *warnings, const char *format, ...) PRINTF_LIKE(2);
void warnings_free(struct warnings *warnings);

#endif
