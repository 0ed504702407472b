#include "runner/recording.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/gzip.h"
#include "base/number.h"
#include "base/text.h"
#include "model/cluster.h"

typedef bool chunk_handler(void *context, char *bytes, size_t length);

/* Recordings come from strangers: a name must stay inside, and be that of a plain file. */
static int open_member(const struct recording *recording, const char *name, struct error *err)
{
    if (*name == '/' || text_starts_with(name, "../") || strstr(name, "/../"))
        return fail(err, "%s lies outside the recording %s", name, recording->path);
    int fd = openat(recording->directory, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return fail(err, "cannot read %s/%s: %s", recording->path, name, strerror(errno));
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)) {
        close(fd);
        return fail(err, "%s/%s is not a plain file", recording->path, name);
    }
    return fd;
}

/* Hands over the file, unpacked, for as long as `handle` gives true. */
static int stream_member(const struct recording *recording, const char *name, chunk_handler *handle,
                         void *context, struct error *err)
{
    int fd = open_member(recording, name, err);
    if (fd < 0)
        return -1;
    struct gzip_reader file = gzip_open(fd);
    size_t length;
    while ((length = gzip_next(&file)) > 0 && handle(context, file.chunk, length))
        continue;
    gzip_close(&file);
    if (length == 0 && file.fault)
        return fail(err, "cannot read %s/%s: %s", recording->path, name, file.fault);
    return 0;
}

struct table_reader {
    struct line_splitter lines;
    struct error *err;
    int result;
};

static bool feed_table(void *context, char *bytes, size_t length)
{
    struct table_reader *reader = context;
    reader->result = lines_feed(&reader->lines, bytes, length, reader->err);
    return reader->result == 0;
}

static int read_table(struct recording *recording, const char *name, line_handler *handle,
                      struct error *err)
{
    struct table_reader reader = {{.handle = handle, .context = recording}, err, 0};
    int result = stream_member(recording, name, feed_table, &reader, err);
    if (result == 0 && (reader.result < 0 || lines_flush(&reader.lines, err) < 0))
        result = fail_within(err, "%s/%s", recording->path, name);
    lines_free(&reader.lines);
    return result;
}

static int read_about_line(void *context, char *line, struct error *err)
{
    struct recording *recording = context;
    char *pair[2];
    int64_t version;
    if (text_split(line, '=', pair, 2) < 2)
        pair[0] = pair[1] = line + strlen(line);

    if (recording->now == UNKNOWN) {
        if (!text_equal(pair[0], "now") || !parse_count(pair[1], TIME_LIMIT, &recording->now))
            return fail(err, "expected now=EPOCH");
    } else if (!recording->zone) {
        if (!text_equal(pair[0], "TZ"))
            return fail(err, "expected TZ=ZONE");
        recording->zone = arena_strdup(&recording->arena, pair[1]);
    } else if (text_equal(pair[0], "glueq.uid")) {
        parse_count(pair[1], UINT32_MAX, &recording->uid);
    } else if (text_equal(pair[0], "glueq.host")) {
        recording->host = arena_strdup(&recording->arena, pair[1]);
    } else if (text_equal(pair[0], "glueq.backend")) {
        recording->backend = arena_strdup(&recording->arena, pair[1]);
    } else if (text_equal(pair[0], "glueq.recording")) {
        if (!parse_count(pair[1], RECORDING_VERSION, &version))
            return fail(err, "the format has version %.20s, and this glueq reads up to %d", pair[1],
                        RECORDING_VERSION);
        recording->is_one_query = true;
    }
    return 0;
}

/* Undoes the shell quoting of the word at *cursor, in place. NULL if a quote is not closed. */
static char *unquote_word(char **cursor)
{
    char *word = *cursor, *in = word, *out = word, quote = 0;
    for (; *in && (quote || *in != ' '); in++) {
        if (*in == quote)
            quote = 0;
        else if (!quote && (*in == '\'' || *in == '"'))
            quote = *in;
        else if (*in == '\\' && in[1] && (!quote || (quote == '"' && strchr("\"\\$`", in[1]))))
            *out++ = *++in;
        else
            *out++ = *in;
    }
    *cursor = in + strspn(in, " ");
    *out = '\0';
    return quote ? NULL : word;
}

static bool is_assignment(const char *word)
{
    const char *next = word;
    while (isalnum((unsigned char)*next) || *next == '_')
        next++;
    return next > word && *next == '=';
}

static const char *keep_file_name(struct recording *recording, const char *name)
{
    return text_equal(name, "-") ? NULL : arena_strdup(&recording->arena, name);
}

static int read_command_line(void *context, char *line, struct error *err)
{
    struct recording *recording = context;
    if (!*line || text_starts_with(line, "command\t"))
        return 0;
    char *fields[5];
    int64_t status;
    if (text_split(line, '\t', fields, 5) < 4 || !parse_count(fields[1], 255, &status))
        return fail(err, "expected a command, its exit status and two files, between tabs");

    char *cursor = arena_strdup(&recording->arena, text_trim(fields[0]));
    const char **argv = arena_alloc(&recording->arena, (strlen(cursor) / 2 + 2) * sizeof *argv);
    for (size_t count = 0; *cursor;) {
        char *word = unquote_word(&cursor);
        if (!word)
            return fail(err, "a quote is not closed");
        if (count > 0 || !is_assignment(word))
            argv[count++] = word;
    }
    if (!argv[0])
        return fail(err, "the command is empty");
    *APPEND(recording->commands, recording->command_count) =
        (struct recorded_command){argv, (int)status, keep_file_name(recording, fields[2]),
                                  keep_file_name(recording, fields[3]), false};
    return 0;
}

static int read_index(struct recording *recording, struct error *err)
{
    if (recording->directory < 0)
        return fail(err, "cannot open the recording %s: %s", recording->path, strerror(errno));
    if (read_table(recording, RECORDING_ABOUT, read_about_line, err) < 0)
        return -1;
    if (!recording->zone)
        return fail(err, "%s/%s: expected the lines now=EPOCH and TZ=ZONE", recording->path,
                    RECORDING_ABOUT);
    return read_table(recording, RECORDING_COMMANDS, read_command_line, err);
}

struct recording *recording_open(const char *path, struct error *err)
{
    struct recording *recording = xcalloc(1, sizeof *recording);
    recording->path = arena_strdup(&recording->arena, path);
    recording->now = recording->uid = UNKNOWN;
    recording->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (read_index(recording, err) == 0)
        return recording;
    recording_close(recording);
    return NULL;
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    if (recording->directory >= 0)
        close(recording->directory);
    free(recording->commands);
    arena_free(&recording->arena);
    free(recording);
}

bool recording_has_program(const struct recording *recording, const char *program)
{
    for (size_t i = 0; i < recording->command_count; i++)
        if (text_equal(recording->commands[i].argv[0], program))
            return true;
    return false;
}

static bool has_arguments(const struct recorded_command *row, const char *const *argv)
{
    size_t at = 0;
    while (argv[at] && row->argv[at] && text_equal(argv[at], row->argv[at]))
        at++;
    return !argv[at] && !row->argv[at];
}

const struct recorded_command *recording_find(const struct recording *recording,
                                              const char *const *argv)
{
    for (size_t i = 0; i < recording->command_count; i++)
        if (has_arguments(&recording->commands[i], argv))
            return &recording->commands[i];
    return NULL;
}

const struct recorded_command *recording_take(struct recording *recording, const char *const *argv)
{
    struct recorded_command *row = NULL;
    for (size_t i = 0; i < recording->command_count && (!row || row->taken); i++)
        if (has_arguments(&recording->commands[i], argv))
            row = &recording->commands[i];
    if (row)
        row->taken = recording->is_one_query;
    return row;
}

void recording_rewind(struct recording *recording)
{
    for (size_t i = 0; i < recording->command_count; i++)
        recording->commands[i].taken = false;
}

static bool feed_output(void *context, char *bytes, size_t length)
{
    struct answer *answer = context;
    answer_add_output(answer, bytes, length);
    return !answer->too_long && (!answer->unreadable || answer->copy_fd >= 0);
}

static bool feed_errors(void *context, char *bytes, size_t length)
{
    answer_add_errors(context, bytes, length);
    return false; /* only the start is kept */
}

void recording_play(const struct recording *recording, const struct recorded_command *row,
                    struct answer *answer)
{
    struct error err;
    answer->started = row != NULL;
    if (!row)
        answer_broken(answer, "is not in the recording %s", recording->path);
    else if ((row->stdout_file &&
              stream_member(recording, row->stdout_file, feed_output, answer, &err) < 0) ||
             (row->stderr_file &&
              stream_member(recording, row->stderr_file, feed_errors, answer, &err) < 0))
        answer_broken(answer, "does not replay: %s", err.message);
    else if (row->status == STATUS_NO_EXIT)
        answer_broken(answer, "was killed or timed out");
    else
        answer_exited(answer, row->status);
}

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
                                 int64_t uid, struct error *err)
{
    int directory =
        mkdir(path, 0700) < 0 ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0) {
        error_set(err, "cannot make the new directory %s: %s", path, strerror(errno));
        return NULL;
    }
    struct recorder *recorder = xcalloc(1, sizeof *recorder);
    *recorder = (struct recorder){.path = xstrdup(path), .directory = directory};
    recorder->about = xasprintf(
        "now=%" PRId64 "\nTZ=%s\nglueq.recording=%d\nglueq.host=%s\nglueq.uid=%" PRId64 "\n", now,
        zone, RECORDING_VERSION, host, uid);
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
    const char *program = command->in_child ? "glueq" : command->argv[0];
    return xasprintf("%02zu-%s.%s", number + 1, program, suffix);
}

static char *output_name(const struct command *command, size_t number)
{
    return looks_up_accounts(command) ? xstrdup(RECORDING_ACCOUNTS)
                                      : numbered_name(command, number, "txt");
}

int recorder_begin(struct recorder *recorder, struct answer *answers, size_t count,
                   struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        char *name = output_name(answers[i].command, recorder->recorded + i);
        /* A query may look accounts up twice. */
        answers[i].copy_fd =
            openat(recorder->directory, name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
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
        bool needs_row = !looks_up_accounts(command) || !command->answered;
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
