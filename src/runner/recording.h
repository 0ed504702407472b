/* Reads and writes a recording: a directory with about.txt, commands.tsv and the commands' output.
 * Internal to the runner; docs/dev/recordings.md gives the format. */
#ifndef GLUEQ_RUNNER_RECORDING_H
#define GLUEQ_RUNNER_RECORDING_H

#include "base/arena.h"
#include "runner/answer.h"

#define RECORDING_VERSION 1
#define RECORDING_ABOUT "about.txt"
#define RECORDING_COMMANDS "commands.tsv"
#define RECORDING_ACCOUNTS "accounts.tsv"
/* As timeout(1) has it: for a command that did not exit by itself. */
#define STATUS_NO_EXIT 124

struct recorded_command {
    const char **argv;
    int status;
    const char *stdout_file, *stderr_file; /* NULL for none */
    bool taken;
};

struct recording {
    const char *path;
    int directory;
    int64_t now;
    const char *zone;
    const char *host, *backend; /* NULL if it does not tell */
    int64_t uid;                /* -1 if it does not tell */
    bool is_one_query;          /* made by `record`: rows that are alike are a command run again */
    struct recorded_command *commands;
    size_t command_count;
    struct arena arena;
};

struct recording *recording_open(const char *path, struct error *err);
void recording_close(struct recording *recording);

bool recording_has_program(const struct recording *recording, const char *program);
/* The first row with these arguments, or NULL. */
const struct recorded_command *recording_find(const struct recording *recording,
                                              const char *const *argv);
/* The row that answers now, or NULL. In one query's recording, rows that are alike answer in turn,
 * and the last from then on. */
const struct recorded_command *recording_take(struct recording *recording, const char *const *argv);
void recording_rewind(struct recording *recording);
/* Concludes the answer from a row, which may be NULL. */
void recording_play(const struct recording *recording, const struct recorded_command *row,
                    struct answer *answer);

/* Writes a recording. */
struct recorder;

/* Makes the directory, with mode 0700. It must be new. */
struct recorder *recorder_create(const char *path, int64_t now, const char *zone, const char *host,
                                 int64_t uid, struct error *err);
void recorder_close(struct recorder *recorder);

/* Before the first commands. It drops those of an earlier query. */
int recorder_begin_query(struct recorder *recorder, const char *backend, struct error *err);
/* Around each run of commands, with the same answers. The recording is whole after each. */
int recorder_begin(struct recorder *recorder, struct answer *answers, size_t count,
                   struct error *err);
int recorder_end(struct recorder *recorder, struct answer *answers, size_t count,
                 struct error *err);

#endif
