#include "runner/environment.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/task.h"
#include "base/text.h"

#define CRON_PATH "/usr/bin:/bin"
#define DEFAULT_PATH "/usr/local/bin:" CRON_PATH

static const char *inherited_path(const struct environment *environment)
{
    for (size_t i = 0; i < environment->configured_count; i++)
        if (text_starts_with(environment->configured[i], "PATH="))
            return environment->configured[i] + strlen("PATH=");
    if (environment->bare)
        return CRON_PATH;
    const char *path = getenv("PATH");
    return path && *path ? path : DEFAULT_PATH;
}

char *environment_search_path(const struct environment *environment)
{
    if (!environment->directories)
        return xstrdup(inherited_path(environment));
    struct buffer path = {0};
    for (const char *const *directory = environment->directories; *directory; directory++)
        buffer_printf(&path, "%s%s", path.length ? ":" : "", *directory);
    return buffer_take(&path);
}

static char *search(const struct environment *environment, const char *program)
{
    char *path = environment_search_path(environment), *cursor = path, *file = NULL;
    int cause = ENOENT;
    for (char *directory; !file && (directory = text_next_word(&cursor, ":"));) {
        file = xasprintf("%s/%s", directory, program);
        struct stat status;
        bool exists = stat(file, &status) == 0 && S_ISREG(status.st_mode);
        if (!exists || access(file, X_OK) < 0) {
            cause = exists ? EACCES : cause;
            free(file);
            file = NULL;
        }
    }
    free(path);
    errno = cause;
    return file;
}

struct search {
    const struct environment *environment;
    const char *program;
    char *file;
};

static int run_search(void *context, struct error *err)
{
    (void)err;
    struct search *job = context;
    job->file = search(job->environment, job->program);
    return 0;
}

char *environment_find(const struct environment *environment, const char *program)
{
    struct search job = {environment, program, NULL};
    errno = ETIMEDOUT;
    if (!environment->hang)
        return search(environment, program);
    if (!*environment->hang->message)
        task_run(run_search, &job, environment->timeout_s, environment->hang);
    return job.file;
}

static void drop_inherited(const struct environment *environment)
{
    static const char *const locale[] = {"LANG", "LANGUAGE", "LC_*", NULL};
    char **kept = environ;
    for (char **variable = environ; variable && *variable; variable++) {
        char *name = xstrndup(*variable, strcspn(*variable, "="));
        if (!environment->bare && !text_matches(name, locale) &&
            !text_matches(name, environment->scrubbed))
            *kept++ = *variable;
        free(name);
    }
    if (kept)
        *kept = NULL;
}

void environment_apply(const struct environment *environment, const char *const *extra)
{
    struct buffer path = {0};
    buffer_add_text(&path, "PATH=");
    for (const char *const *directory = environment->directories; directory && *directory;)
        buffer_printf(&path, "%s:", *directory++);
    buffer_add_text(&path, inherited_path(environment));

    /* putenv() keeps the strings and does not change them. */
    drop_inherited(environment);
    for (size_t i = 0; i < environment->configured_count; i++)
        putenv((char *)environment->configured[i]);
    putenv(path.bytes);
    setenv("LC_ALL", "C", 1);
    /* No hour is ambiguous in UTC, and glibc then spares a stat() for each time printed. */
    setenv("TZ", "UTC0", 1);
    for (; extra && *extra; extra++)
        putenv((char *)*extra);
}
