#include "runner/recorder.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "runner/recording.h"

#define TABLE_HEADER "command\texit\tstdout\tstderr\n"

struct recorder {
    char *path;
    int directory;
    char *about; /* the start of that file */
    struct buffer table;
    size_t recorded; /* commands so far, which numbers their files */
};

static int save(const struct recorder *recorder, const char *name, const struct buffer *content,
                struct error *err)
{
    if (file_replace(recorder->directory, name, content, 0600, err) < 0)
        return fail_within(err, "%s", recorder->path);
    return 0;
}

struct recorder *recorder_create(const char *path, int64_t now, const char *zone, const char *host,
                                 struct error *err)
{
    int directory =
        mkdir(path, 0700) < 0 ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0) {
        error_set(err, "cannot make the new directory %s: %s", path, strerror(errno));
        return NULL;
    }
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    *recorder = (struct recorder){.path = xstrdup(path), .directory = directory};
    recorder->about = xasprintf("now=%" PRId64 "\nTZ=%s\nglueq.recording=%d\nglueq.host=%s\n", now,
                                zone, RECORDING_VERSION, host);
    return recorder;
}

void recorder_close(struct recorder *recorder)
{
    if (!recorder)
        return;
    close(recorder->directory);
    buffer_free(&recorder->table);
    free(recorder->about);
    free(recorder->path);
    free(recorder);
}

static void remove_files(const struct recorder *recorder)
{
    DIR *files = opendir(recorder->path);
    for (const struct dirent *file; files && (file = readdir(files));)
        if (isdigit((unsigned char)*file->d_name))
            unlinkat(recorder->directory, file->d_name, 0);
    if (files)
        closedir(files);
}

int recorder_begin_query(struct recorder *recorder, const char *backend, struct error *err)
{
    remove_files(recorder);
    recorder->recorded = 0;
    buffer_truncate(&recorder->table, 0);
    buffer_add_text(&recorder->table, TABLE_HEADER);

    struct buffer about = {0};
    buffer_printf(&about, "%sglueq.backend=%s\nRecorded by " PACKAGE_STRING ".\n", recorder->about,
                  backend);
    int result = save(recorder, RECORDING_ABOUT, &about, err);
    buffer_free(&about);
    return result;
}

static char *numbered_name(const struct command *command, size_t number, const char *suffix)
{
    const char *program = command->in_child ? "accounts" : command->argv[0];
    return xasprintf("%02zu-%s.%s", number + 1, program, suffix);
}

static char *output_name(const struct command *command, size_t number)
{
    return command->in_child ? xstrdup(RECORDING_ACCOUNTS) : numbered_name(command, number, "txt");
}

int recorder_begin(struct recorder *recorder, struct answer *answers, size_t count,
                   struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        char *name = output_name(answers[i].command, recorder->recorded + i);
        answers[i].copy_fd =
            openat(recorder->directory, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        if (answers[i].copy_fd < 0)
            error_set(err, "cannot write %s/%s: %s", recorder->path, name, strerror(errno));
        free(name);
        if (answers[i].copy_fd < 0) {
            while (i-- > 0)
                close(answers[i].copy_fd);
            return -1;
        }
    }
    return 0;
}

static void add_quoted(struct buffer *out, const char *word)
{
    static const char plain[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=%@:,./";
    if (*word && !word[strspn(word, plain)]) {
        buffer_add_text(out, word);
        return;
    }
    buffer_add_char(out, '\'');
    for (; *word; word++)
        if (*word == '\'')
            buffer_add_text(out, "'\\''");
        else
            buffer_add_char(out, *word);
    buffer_add_char(out, '\'');
}

static int add_row(struct recorder *recorder, const struct command *command, const char *output,
                   struct error *err)
{
    struct buffer *table = &recorder->table, errors = {0};
    for (const char *const *word = command->environment; word && *word; word++) {
        add_quoted(table, *word);
        buffer_add_char(table, ' ');
    }
    for (const char *const *word = command->argv; *word; word++) {
        add_quoted(table, *word);
        buffer_add_char(table, word[1] ? ' ' : '\t');
    }
    buffer_add_text(&errors, command->status < 0 ? command->problem.message : command->errors);
    char *name = numbered_name(command, recorder->recorded, "err");
    buffer_printf(table, "%d\t%s\t%s\n", command->status < 0 ? STATUS_NO_EXIT : command->status,
                  output, errors.length ? name : "-");
    int result = errors.length ? save(recorder, name, &errors, err) : 0;
    free(name);
    buffer_free(&errors);
    return result;
}

int recorder_end(struct recorder *recorder, struct answer *answers, size_t count, struct error *err)
{
    int result = 0;
    for (struct answer *answer = answers; answer != END_OF(answers, count); answer++) {
        const struct command *command = answer->command;
        char *name = output_name(command, recorder->recorded);
        bool needs_row = !command->in_child || !command->answered;
        if (close(answer->copy_fd) < 0 || answer->copy_errno)
            result = fail(err, "cannot write %s/%s: %s", recorder->path, name,
                          strerror(answer->copy_errno ? answer->copy_errno : errno));
        else if (!answer->started)
            unlinkat(recorder->directory, name, 0);
        else if (needs_row && add_row(recorder, command, name, err) < 0)
            result = -1;
        free(name);
        recorder->recorded++;
    }
    return result < 0 ? -1 : save(recorder, RECORDING_COMMANDS, &recorder->table, err);
}
