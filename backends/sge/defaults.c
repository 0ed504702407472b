#include "backends/sge/defaults.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/task.h"
#include "base/text.h"
#include "runner/command.h"

#define FILE_LIMIT (1 << 20)
/* Debian's commands set the variables themselves: from this file, or else to these values. */
#define DEBIAN_SETTINGS "/etc/default/gridengine"
#define DEBIAN_ROOT "/var/lib/gridengine"
#define DEFAULT_CELL "default"

static bool is_harmless(const char *option, const char *argument)
{
    if (text_equal(option, "-g"))
        return argument && text_equal(argument, "d");
    /* The command line overrides the first three, and the others add fields. */
    return text_listed(option, WORDS("-u", "-s", "-F", "-f", "-r", "-xml", "-ext", "-urg", "-pri",
                                     "-explain", "-cb", "-ncb"));
}

int sge_check_default_options(char *content, struct error *err)
{
    const char **words = NULL;
    size_t count = 0;
    for (char *line; (line = text_next_word(&content, "\r\n"));)
        for (char *word; (word = text_next_word(&line, " \t\"'")) && *word != '#';)
            *APPEND(words, count) = word;
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++)
        if (*words[i] == '-' && !is_harmless(words[i], i + 1 < count ? words[i + 1] : NULL))
            result =
                fail(err, "its option %.20s changes which queues and jobs qstat shows", words[i]);
    free(words);
    return result;
}

/* What glueq cannot read, its qstat cannot either. Frees `path`. */
static int check_file(char *path, struct error *err)
{
    struct buffer content = {0};
    int result = 0;
    if (file_read(AT_FDCWD, path, FILE_LIMIT, &content, err) == 0 &&
        sge_check_default_options(buffer_text(&content), err) < 0)
        result = fail_within(err, "%.500s", path);
    buffer_free(&content);
    free(path);
    return result;
}

/* The value in `NAME=value`, or NULL if that sets another variable. */
static const char *value_of(const char *assignment, const char *name)
{
    size_t length = strlen(name);
    return text_starts_with(assignment, name) && assignment[length] == '=' ? assignment + length + 1
                                                                           : NULL;
}

static char *debian_setting(const char *name, const char *fallback)
{
    struct buffer content = {0};
    struct error ignored;
    const char *value = fallback;
    file_read(AT_FDCWD, DEBIAN_SETTINGS, FILE_LIMIT, &content, &ignored);
    for (char *rest = buffer_text(&content), *line; (line = text_next_word(&rest, "\n"));)
        if (value_of(line, name) && (line += strlen(name) + 1, *line))
            value = text_next_word(&line, " \t\"'");
    char *copy = xstrdup(value ? value : fallback);
    buffer_free(&content);
    return copy;
}

/* The variable as the commands get it, for the caller to free. */
static char *variable(const struct config *config, const char *name, const char *fallback)
{
    const char *value = getenv(name);
    for (size_t i = 0; i < config->environment_count; i++)
        if (value_of(config->environment[i], name))
            value = value_of(config->environment[i], name);
    return value && *value ? xstrdup(value) : debian_setting(name, fallback);
}

static int check_files(void *context, struct error *err)
{
    const struct config *config = context;
    char *root = variable(config, "SGE_ROOT", DEBIAN_ROOT);
    char *cell = variable(config, "SGE_CELL", DEFAULT_CELL);
    int result = check_file(xasprintf("%s/%s/common/sge_qstat", root, cell), err);
    free(root);
    free(cell);
    const struct passwd *account = getpwuid(getuid()); /* qstat ignores HOME */
    if (result == 0 && account)
        result = check_file(xasprintf("%s/.sge_qstat", account->pw_dir), err);
    return result;
}

/* The cell and the home directory are often on a file server. */
int sge_check_default_files(const struct config *config, struct error *err)
{
    int result = task_run(check_files, (void *)config, config->scheduler.timeout_s, err);
    return result == TASK_HUNG
               ? fail_within(err, "cannot read sge_qstat in the cell or the home directory")
               : result;
}
