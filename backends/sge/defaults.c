/* The files of default options. Those of sge_qstat may hide queues and jobs without a trace, and no
 * option turns them off. Those of sge_request are part of every new job. */
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "backends/sge/cell.h"
#include "base/file.h"
#include "base/task.h"
#include "base/text.h"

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

/* For the caller to free. */
static char **split_options(char *content, size_t *count)
{
    char **words = NULL;
    *count = 0;
    for (char *line; (line = text_next_word(&content, "\r\n"));)
        for (char *word; (word = text_next_word(&line, " \t\"'")) && *word != '#';)
            *APPEND(words, *count) = word;
    return words;
}

static int check_options(char *content, struct error *err)
{
    size_t count;
    char **words = split_options(content, &count);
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
        check_options(buffer_text(&content), err) < 0) {
        err->kind = ERROR_JOBS_HIDDEN;
        result = fail_within(err, "%.500s", path);
    }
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

/* For the caller to free. */
static char *common_file(const struct config *config, const char *name)
{
    char *root = variable(config, "SGE_ROOT", DEBIAN_ROOT);
    char *cell = variable(config, "SGE_CELL", DEFAULT_CELL);
    char *path = xasprintf("%s/%s/common/%s", root, cell, name);
    free(root);
    free(cell);
    return path;
}

static int check_files(void *context, struct error *err)
{
    const struct config *config = context;
    int result = check_file(common_file(config, "sge_qstat"), err);
    const struct passwd *account = getpwuid(getuid()); /* qstat ignores HOME */
    if (result == 0 && account)
        result = check_file(xasprintf("%s/.sge_qstat", account->pw_dir), err);
    return result;
}

/* The cell and the home directory are often on a file server. */
int sge_check_qstat_defaults(const struct config *config, struct error *err)
{
    int result = task_run(check_files, (void *)config, config->scheduler.timeout_s, err);
    return result == TASK_HUNG
               ? fail_within(err, "cannot read sge_qstat in the cell or the home directory")
               : result;
}

/* The default request. */

/* NAME[=VALUE],... A later value replaces an earlier one. */
static void note_resources(struct sge_cell *cell, char *list, const char **values)
{
    for (char *item, *parts[2]; (item = text_next_word(&list, ","));) {
        bool has_value = text_split(item, '=', parts, 2) == 2;
        uint32_t complex = sge_find_complex(cell, parts[0]);
        if (complex != NOT_FOUND)
            values[complex] = has_value ? parts[1] : "TRUE";
    }
}

/* A -q adds to the job's own, and so keeps it from no queue that it names. */
static void read_request(struct sge_cell *cell, char *content)
{
    size_t count, complexes = cell->complex_names.count;
    char **words = split_options(content, &count);
    const char **values = xcalloc(complexes, sizeof *values);
    bool hard = true;
    for (size_t i = 0; i < count; i++) {
        const char *option = words[i];
        if (text_listed(option, WORDS("-hard", "-soft"))) {
            hard = text_equal(option, "-hard");
        } else if (text_equal(option, "-clear")) {
            memset(values, 0, complexes * sizeof *values);
            cell->default_project = "";
        } else if (text_listed(option, WORDS("-jsv", "-pe", "-ckpt", "-h", "-a", "-ar", "-@"))) {
            cluster_note_policy(cell->cluster, POLICY_UNJUDGED, "the option %s in sge_request",
                                option);
        } else if (i + 1 < count && text_equal(option, "-P")) {
            cell->default_project = arena_strdup(&cell->arena, words[++i]);
        } else if (i + 1 < count && text_equal(option, "-l") && hard) {
            note_resources(cell, words[++i], values);
        }
    }
    for (size_t i = 0; i < complexes; i++)
        if (values[i]) {
            sge_add_term(cell, SGE_ASKS_RESOURCE, cell->complexes[i].name, values[i]);
            cluster_note_policy(cell->cluster, POLICY_READ, "sge_request asks for %s=%s",
                                cell->complexes[i].name, values[i]);
        }
    cell->default_request = sge_end_request(cell);
    free(values);
    free(words);
}

struct request_file {
    char *path;
    struct buffer content;
};

/* Through the runner, so that a recording keeps it. */
static int print_file(void *context)
{
    struct request_file *file = context;
    struct error err;
    if (file_read(AT_FDCWD, file->path, FILE_LIMIT, &file->content, &err) == 0)
        return dprintf(STDOUT_FILENO, "%s\n", buffer_text(&file->content)) < 0;
    dprintf(STDERR_FILENO, "%s\n", err.message);
    return EXIT_FAILURE;
}

static int keep_line(void *context, char *line, struct error *err)
{
    return collect_lines(&((struct request_file *)context)->content, line, err);
}

static int may_exist(void *path, struct error *err)
{
    (void)err;
    return access(path, F_OK) == 0 || errno != ENOENT;
}

int sge_read_default_request(struct sge_cell *cell, struct error *err)
{
    const struct query *query = cell->query;
    struct request_file file = {.path = common_file(query->config, "sge_request")};
    struct command command = {.argv = WORDS("the file sge_request"),
                              .need = COMMAND_OPTIONAL,
                              .leaves_time = true,
                              .in_child = print_file,
                              .on_line = keep_line,
                              .context = &file};
    bool exists = query->config->scheduler.replay
                      ? runner_can_answer(query->runner, command.argv)
                      : task_run(may_exist, file.path, 0, &(struct error){0}) != 0;
    int result = exists ? runner_run(query->runner, &command, 1, err) : 0;
    if (exists && !command.answered) {
        sge_note_unread(cell, "the default request", &command.problem);
        sge_doubt(cell, ALL_QUEUES);
    }
    cell->default_project = "";
    read_request(cell, buffer_text(&file.content));
    buffer_free(&file.content);
    free(file.path);
    return result;
}
